"""The paper's section 3.4: a spotter trained on synthetic scenes, finetuned on its own refined boxes."""
