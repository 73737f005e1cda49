"""The paper's section 3.4: a spotter is finetuned on its own refined boxes."""
