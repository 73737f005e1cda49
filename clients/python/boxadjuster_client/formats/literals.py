"""Values as Python prints them."""

import ast
from typing import Any

from boxadjuster_client.formats.base import TOO_DEEP


class _WithoutCalls(ast.NodeTransformer):
    """NumPy prints its values as calls, such as `np.int32(7)`."""

    def visit_Call(self, node: ast.Call) -> Any:
        return self.visit(node.args[0])


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(_WithoutCalls().visit(ast.parse(text.strip(), mode="eval")))
    except MemoryError:  # the parser's word for a stack that is too deep
        raise ValueError(TOO_DEEP) from None
    except (SyntaxError, ValueError):
        raise ValueError(f"not a value as Python prints it: {text[:40]!r}") from None
