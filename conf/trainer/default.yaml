# Arguments of Lightning's Trainer; add any other with +trainer.NAME=VALUE.
accelerator: auto # a CUDA GPU if there is one, else the CPU
devices: 1
num_nodes: 1
strategy: auto # DDP when there is more than one device or node
