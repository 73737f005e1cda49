"""Ways of moving a box. Each adds candidates to its subjects, and sets their `p_box` and `utility`."""
