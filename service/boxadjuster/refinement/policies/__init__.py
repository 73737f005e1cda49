"""Ways of moving a box. Each returns the boxes with more candidates, ranked."""
