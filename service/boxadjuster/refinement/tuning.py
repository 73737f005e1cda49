"""The fitted and the tuned numbers that weigh evidence and settle a box. They are in the default agent's card."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from boxadjuster.models.engines import Engine
from boxadjuster.models.repository import SHIPPED, ModelError, read_card
from boxadjuster_client.errors import invalid


class Tuning(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Fitted by `train`: the log-odds of each probability for a unit of each field of `scoring`'s evidence
    p_box: dict[str, float]
    p_text: dict[str, float]
    p_reading: dict[str, float]

    # Log-odds for what a user's spotters say. No set of labels can fit these, since spotters differ.
    score_weight: float
    usual_score: float
    spotter_agrees: float
    spotter_misses: float
    text_agrees: float  # for the box, when the given text is what is read
    foreign_page: float  # for being on text, where all the other boxes are in an unknown script
    # How many times likelier a text is to be given when it is right than when it is a near miss
    hint_odds: float
    hint_odds_if_read: float  # less, since two readers make the same mistakes
    trusted_odds: float
    second_reader_odds: float
    temper: float  # the power of a likelihood ratio that counts, since CTC is overconfident
    whole_if_short: float  # the probability that a box holds its whole text, where the agent would go further
    faint_mark: float  # the confidence under which an accent or an outer mark is left out of a doubtful reading
    faint_mark_by_page: float  # and its change with the page's legibility
    mend_odds: float  # how many times as probable a reading must be to replace a hint

    # People leave the same few pixels around small and large text; the agent, which sees no scale, leaves a share.
    margin_pixels: float
    margin_share: float
    end_share: float  # they leave more at the ends: this much of the height beyond `end_from` pixels
    end_from: float
    # The input is evidence too: a share of each corner's move is taken back, up to a limit in heights.
    pull: float
    pull_if_well_drawn: float
    pull_limit: float
    same_box: float  # an IoU from which a box is not moved
    same_box_if_well_drawn: float
    well_drawn: float  # the mean `fit` of an image's boxes that lies halfway between those pairs of numbers
    trust_slope: float  # the share of that way for each unit of `fit`
    same_reading: float  # an IoU from which the input is not read as well
    same_line: float  # the same, where the agent's box reads surely
    near_end: float  # heights: an end that moved less has gained or lost no character
    far_end: float  # one that went further has gained or lost several
    not_text: float  # the agent's probability under which a box is not moved
    perhaps_upside_down: float  # its logit from which a box is also read the other way up
    turn_margin: float  # of evidence, by which another direction must win
    legible: float  # the probability of a reading under which its box is not worth comparing with others
    some_evidence: float  # unless it has this much
    sure: float  # the probability of a reading that needs no second one
    second_reading_from: float  # the agent's probability of text from which added recognizers read an unread box

    # Choosing among candidates, against the probability of their readings
    fit_weight: float  # for the IoU with the agent's box
    evidence_weight: float
    word_gained: float  # for running over a space into another word

    # Following a known text
    guide_from: float  # the reward under which a text says nothing of where its box should be
    guide_sharpness: float  # the power of its likelihood that weighs a trial
    guide_towards_agent: float  # the share of the agent's move around which the trials lie
    guide_inwards: float  # heights that an edge may go in
    guide_margin: float  # heights added all round
    guide_slack: float  # the reward that the mean may lose, since one reading is noisier than the mean of many

    # Words
    split_from: float  # the confidence from which a reading's spaces are believed
    split_given_from: float  # that of a space which a given text does not have
    duplicate: float  # of the smaller box's area
    join_gap: float  # heights

    @classmethod
    def of(cls, engine: Engine) -> Self:
        """A card that has none, as in format 1, goes with the shipped numbers."""
        try:
            return cls.model_validate(engine.card("boxdqn").numbers or read_card(SHIPPED / "boxdqn").numbers)
        except ValidationError as error:
            raise ModelError(f"boxdqn/card.json: {invalid('numbers', error)}") from None
