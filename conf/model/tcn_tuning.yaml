# Training `tcn` further on a large corpus, in an hour on one CPU core. Give it a `model.init`.
defaults:
  - tcn_full
  - _self_

init: tcn
set_aside: 0.07

fit:
  network:
    steps: 4000
    scenes: 4
    batches: 8
    epochs: 3
    cache: 100
    learning_rate: 0.00035
    weight_decay: 0.1
    teacher: null
