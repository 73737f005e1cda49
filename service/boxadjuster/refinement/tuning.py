"""Every number that weighs evidence or settles a box. They are stored in the default agent's card."""

from pydantic import BaseModel, ConfigDict, ValidationError

from boxadjuster.models.engines import Engine
from boxadjuster.models.repository import SHIPPED, ModelError, read_card
from boxadjuster_client.errors import invalid


class Tuning(BaseModel):
    model_config = ConfigDict(frozen=True)

    # People leave the same few pixels around small and large text; the agent, which sees no scale, leaves a share.
    margin_pixels: float
    margin_share: float
    # The input is evidence too: a share of each corner's move is taken back, up to a limit in heights.
    pull: float
    pull_limit: float
    same_box: float  # an IoU from which a move is not worth a reading
    far_end: float  # heights: an end that went this far has gained or lost letters
    not_text: float  # a probability under which a box is not moved
    perhaps_upside_down: float  # the agent's logit from which a box is also read the other way up
    surely_upright: float  # the probability of a reading from which it is not
    turn_margin: float  # of evidence, by which another direction must win

    # Choosing among candidates, against their expected IoU
    readable_weight: float  # the selector's own estimate that the reading is right
    reading_weight: float  # the recognizer's
    change_weight: float  # for giving up a surer reading
    word_gained: float  # for running over a space into another word
    move: float
    sure: float
    trusted_exact: float  # for reading a person's text exactly
    trusted_reading_weight: float
    trusted_exact_stays: float
    trusted_stays: float

    # Shifts of the log-odds
    box_prior: float
    evidence_weight: float
    most_evidence: float  # three sure letters
    hint_agrees: float
    hint_differs: float
    score_weight: float
    usual_score: float
    tiny: float  # pixels: too few to be sure that there is no text
    tiny_p_text: float

    # Words
    split_from: float  # the confidence from which a reading's spaces are believed
    duplicate: float  # of the smaller box's area
    join_gap: float  # heights

    @classmethod
    def of(cls, engine: Engine) -> "Tuning":
        """A card that has none, as in format 1, goes with the shipped numbers."""
        try:
            return cls.model_validate(engine.card("boxdqn").numbers or read_card(SHIPPED / "boxdqn").numbers)
        except ValidationError as error:
            raise ModelError(f"boxdqn/card.json: {invalid('numbers', error)}") from None
