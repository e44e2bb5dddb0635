"""Training scenes, mixed afresh each step.

`bank` holds the sounds, with audiences from `crowds`. `plan` draws scenes in which `talkers` take
turns, as `events`. `render` mixes those, and `channel` adds reverberation, noise and distortion.
"""
