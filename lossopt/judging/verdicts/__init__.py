"""What a comparison or a grid of them shows, in plain sentences."""
