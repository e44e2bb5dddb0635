"""Training scenes, mixed afresh each step: `bank` holds the sounds, `plan` says what happens
when, `render` makes the voices, and `channel` records them in a room."""
