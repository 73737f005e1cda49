"""Ways of moving a box. Each returns the boxes with more candidates, and one of them chosen."""
