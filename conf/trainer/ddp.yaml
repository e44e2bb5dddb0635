defaults:
  - default

devices: auto # every GPU, or two processes on a CPU
strategy: ddp
