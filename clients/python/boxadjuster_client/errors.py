"""Every error that the client and the service raise on purpose."""

from pydantic import ValidationError


class BoxAdjusterError(Exception):
    pass


class InputError(BoxAdjusterError):
    """The image, the boxes or the options cannot be used. Trying again will not help."""


class LimitError(InputError):
    """The input is larger than a stated limit."""


class LabelError(InputError):
    """A label file cannot be read. The message names the file and the place in it."""


class AuthenticationError(BoxAdjusterError):
    """The service wants an API key, or another one."""


class UnavailableError(BoxAdjusterError):
    """The service or its models are away or overloaded. Trying again later may help."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooSlowError(UnavailableError):
    """The service took the request, but did not answer in time. Sending it again would only start it afresh."""


class ServerError(BoxAdjusterError):
    """The service failed, or its reply was not one of boxadjuster's."""


def invalid(name: str, error: ValidationError) -> InputError:
    """pydantic's first few complaints about `name`, without the input, which may be huge."""
    problems = error.errors(include_input=False, include_url=False)[:3]
    places = ("".join(f"[{part}]" if isinstance(part, int) else f".{part:.40}" for part in p["loc"]) for p in problems)
    return InputError("; ".join(f"{name}{place}: {p['msg']}" for place, p in zip(places, problems, strict=True)))
