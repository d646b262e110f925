"""Other forms of belief propagation on a grid, in batched NumPy.

Each learns from hidden values, their noisy predictions, and pairs of neighbouring hidden values.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.mixture import GaussianMixture

DAMPING = 0.3
#: The senders and receivers of messages that go down, up, right and left. d ^ 1 is d's opposite.
ROUTES = (
    (np.s_[:-1], np.s_[1:]),
    (np.s_[1:], np.s_[:-1]),
    (np.s_[:, :-1], np.s_[:, 1:]),
    (np.s_[:, 1:], np.s_[:, :-1]),
)


def sweep_grid(likelihoods, send, alpha, sweeps):
    """The product of each node's messages. `send(d, functions)` applies the edges of route d."""
    inbox = np.ones((4, *likelihoods.shape))
    for sweep in range(sweeps + 1):
        powers = inbox if alpha == 1 else inbox**alpha
        products = likelihoods * powers.prod(axis=0)
        if sweep == sweeps:
            break
        cavities = products / powers
        for d, (senders, receivers) in enumerate(ROUTES):
            new = send(d, cavities[d ^ 1][senders])
            new *= (1 - DAMPING) / np.abs(new).max(axis=-1, keepdims=True)
            old = inbox[d][receivers]
            old *= DAMPING
            old += np.maximum(new, (1 - DAMPING) * 1e-6, out=new)
    return products


def python_sweep(likelihoods, matrix, edges):
    """The first sweep, on lists: the message along each edge in each direction."""
    neighbours = [[] for _ in likelihoods]
    for a, b in edges:
        neighbours[a].append(b)
        neighbours[b].append(a)
    old = {(a, b): [1.0] * len(matrix) for a, near in enumerate(neighbours) for b in near}
    columns, new = list(zip(*matrix, strict=True)), {}
    for a, b in old:
        function = likelihoods[a]
        for other in neighbours[a]:
            if other != b:
                function = list(map(float.__mul__, function, old[other, a]))
        message = [sum(map(float.__mul__, function, column)) for column in columns]
        peak = max(map(abs, message))
        new[a, b] = [
            DAMPING * kept + (1 - DAMPING) * max(value / peak, 1e-6)
            for kept, value in zip(old[a, b], message, strict=True)
        ]
    return new


class Discrete:
    """Histograms on bins of equal mass, which `blur` smooths."""

    def __init__(self, hidden, predicted, pairs, bins=32, blur=0):
        levels = np.linspace(0, 1, bins + 1)
        cuts, self.cuts = (np.quantile(values, levels[1:-1]) for values in (hidden, predicted))
        self.values = np.quantile(hidden, (levels[1:] + levels[:-1]) / 2)

        def ratio(a, b):
            counts = np.bincount(a * bins + b, minlength=bins**2).reshape(bins, bins)
            joint = gaussian_filter(counts + 0.1, blur)
            return joint * joint.sum() / np.outer(joint.sum(axis=1), joint.sum(axis=0))

        self.leaf = ratio(self.cuts.searchsorted(predicted), cuts.searchsorted(hidden))
        self.edge = ratio(*cuts.searchsorted(pairs).T)

    def likelihoods(self, predicted, tau):
        return (self.leaf**tau)[self.cuts.searchsorted(predicted)]

    def means(self, predicted, alpha, tau, sweeps):
        masses = sweep_grid(self.likelihoods(predicted, tau), self.send, alpha, sweeps)
        return masses @ self.values / masses.sum(axis=-1)

    def send(self, route, functions):
        return functions @ self.edge


class Particles(Discrete):
    """Particle BP, with smoothed potentials. A node's particles are drawn from its own evidence."""

    def __init__(self, hidden, predicted, pairs, count=32):
        super().__init__(hidden, predicted, pairs, bins=128, blur=1.5)
        self.count = count

    def means(self, predicted, alpha, tau, sweeps):
        shares = self.likelihoods(predicted, tau).cumsum(axis=-1)
        offsets = np.random.default_rng(0).random((*predicted.shape, 1))
        strata = (np.arange(self.count) + offsets) / self.count * shares[..., -1:]
        particles = (shares[..., None, :] < strata[..., None]).sum(axis=-1)
        tables = [
            self.edge[particles[senders][..., :, None], particles[receivers][..., None, :]]
            for senders, receivers in ROUTES[::2]
        ]

        def send(route, functions):
            table = tables[route // 2].mT if route % 2 else tables[route // 2]
            return (functions[..., None, :] @ table)[..., 0, :]

        masses = sweep_grid(np.ones(particles.shape), send, alpha, sweeps)
        return (masses * self.values[particles]).sum(axis=-1) / masses.sum(axis=-1)


class Mixtures:
    """Potentials from mixtures of three Gaussians, and messages matched to two moments.

    Hidden values are standardised. A message exp(h x − λ x² / 2) is the pair (h, λ).
    """

    def __init__(self, hidden, predicted, pairs):
        self.centre, self.scale = hidden.mean(), hidden.std()
        rng = np.random.default_rng(0)
        self.leaf, self.edge = (
            GaussianMixture(3, random_state=0).fit(self.standard(rng.choice(rows, 20_000)))
            for rows in (np.column_stack([predicted, hidden]), pairs)
        )

    def standard(self, values):
        return (values - self.centre) / self.scale

    def means(self, predicted, alpha, tau, sweeps):
        sharp = 1e6  # the precision of an observed value
        given = np.stack([self.standard(predicted) * sharp, np.full(predicted.shape, sharp)], -1)
        own = tau * self.send(self.leaf, given, np.zeros_like(given))
        inbox = np.zeros((4, *own.shape))
        for _ in range(sweeps):
            cavities = own + alpha * (inbox.sum(axis=0) - inbox)
            for d, (senders, receivers) in enumerate(ROUTES):
                new = self.send(self.edge, cavities[d ^ 1][senders], cavities[d][receivers])
                inbox[d][receivers] += (1 - DAMPING) * (new - inbox[d][receivers])
        total = own + alpha * inbox.sum(axis=0)
        return self.centre + self.scale * total[..., 0] / (1 + total[..., 1])

    @staticmethod
    def send(mixture, sender, receiver):
        """The receiver's moments under mixture · sender · receiver, less its own and the prior."""
        inverse = mixture.precisions_
        pull = np.einsum("kij,kj->ki", inverse, mixture.means_)
        h, g = sender[..., :1] + pull[:, 0], receiver[..., :1] + pull[:, 1]
        a, c = sender[..., 1:] + inverse[:, 0, 0], receiver[..., 1:] + inverse[:, 1, 1]
        b = inverse[:, 0, 1]
        determinant = a * c - b * b
        logs = (c * h * h - 2 * b * h * g + a * g * g) / determinant
        logs += np.log(np.linalg.det(inverse) / determinant) - (pull * mixture.means_).sum(axis=1)
        weights = mixture.weights_ * np.exp((logs - logs.max(axis=-1, keepdims=True)) / 2)
        weights /= weights.sum(axis=-1, keepdims=True)
        means = (a * g - b * h) / determinant
        mean = (weights * means).sum(axis=-1)
        variance = (weights * (a / determinant + means**2)).sum(axis=-1) - mean**2
        precision = np.maximum(1 / variance, 1 + receiver[..., 1])
        return np.stack([mean * precision, precision - 1], axis=-1) - receiver
