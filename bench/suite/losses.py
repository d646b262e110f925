import meanmap as mm

from .common import normal


class Losses:
    params = (64, 4096)
    param_names = ("rows",)

    def setup(self, rows):
        import torch  # at the top, it would count in the peak memory of every benchmark

        x, y, self.kernel = normal(rows, 16, "float32")
        self.x, self.y = torch.from_numpy(x).requires_grad_(), torch.from_numpy(y)

    def time_mmd2_gradient(self, rows):
        mm.torch.mmd2(self.x, self.y, kernel=self.kernel).backward()

    def time_hsic_gradient(self, rows):
        mm.torch.hsic(self.x, self.y, kernel=self.kernel).backward()

    def peakmem_mmd2_gradient(self, rows):
        self.time_mmd2_gradient(rows)
