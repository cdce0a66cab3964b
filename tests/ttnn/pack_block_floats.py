"""Rounds each FILE.npy to a block float as TTNN's host does, in place: pack_block_floats.py bfp8|bfp4 FILE..."""

import sys

import numpy as np
import torch
import ttnn

dtype = {"bfp8": ttnn.bfloat8_b, "bfp4": ttnn.bfloat4_b}[sys.argv[1]]
for path in sys.argv[2:]:
    packed = ttnn.from_torch(torch.from_numpy(np.load(path)), dtype=dtype, layout=ttnn.TILE_LAYOUT)
    np.save(path, ttnn.to_torch(packed).float().numpy())
