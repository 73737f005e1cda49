"""The networks in torch, each with the card that it is exported under."""
