"""Makes cuBLAS and cuDNN work, inside one NVTX range of its own."""

import time

import torch
from job_parts import DEVICE

if __name__ == "__main__":
    with torch.cuda.nvtx.range("hardware kit"):
        matrix = torch.ones(512, 512, device=DEVICE)
        torch.mm(matrix, matrix)
        torch.addmm(matrix[0].half(), matrix.half(), matrix.half())
        images = torch.ones(8, 3, 32, 32, device=DEVICE)
        if not torch.backends.cudnn.is_acceptable(images):
            raise SystemExit("this PyTorch does not use cuDNN")
        torch.nn.Conv2d(3, 16, 3).to(DEVICE)(images).sum().backward()
        torch.cuda.synchronize()
    # PyTorch aborts if Python ends while the autograd thread still wants the GIL.
    time.sleep(0.3)
