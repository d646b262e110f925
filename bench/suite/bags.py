import meanmap as mm

from .common import normal_bags


class Bags:
    params = ([(500, 200), (4000, 5)],)
    param_names = ("bags, rows",)

    def setup(self, shape):
        self.bags, self.kernel = normal_bags(*shape, 10)

    def time_bag_gram(self, shape):
        mm.bag_gram(self.bags, kernel=self.kernel)

    def peakmem_bag_gram(self, shape):
        self.time_bag_gram(shape)
