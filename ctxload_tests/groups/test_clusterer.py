import numpy as np
import pytest
from river.cluster import KMeans
from scipy import sparse

from ctxload_assets.groups.clusterer import SessionKMeans
from ctxload_assets.groups.founding import first_groups
from ctxload_assets.groups.names import NOISE


@pytest.mark.parametrize("seed", range(3))
def test_with_single_dense_samples_and_no_noise_it_moves_as_river_does(seed):
    rng = np.random.default_rng(seed)
    start, theirs = rng.normal(size=(4, 3)), KMeans(n_clusters=4, halflife=0.3)
    for center, row in zip(theirs.centers.values(), start, strict=True):
        center.update(enumerate(row))
    ours = SessionKMeans(halflife=0.3).place(start)
    for sample in map(dict, map(enumerate, rng.normal(size=(200, 3)))):
        assert ours.predict_one(sample) == theirs.predict_one(sample)
        ours.learn_one(sample)
        theirs.learn_one(sample)
    assert isinstance(ours, KMeans)
    assert ours.centers == {index: pytest.approx(dict(center)) for index, center in theirs.centers.items()}


def test_a_sample_joins_within_the_tolerated_radius_and_is_noise_beyond():
    model = SessionKMeans(radius_tolerance=1.1).place(np.array([[0.0], [10.0]]), np.array([1.0, 3.0]))
    assert model.predict_many(sparse.csr_array([[1.09], [1.11], [6.8], [6.6]])).tolist() == [
        0,
        NOISE,
        1,
        NOISE,
    ]


def test_noise_does_not_move_a_center():
    model = SessionKMeans(halflife=0.5).place(np.array([[0.0]]), np.array([2.0]))
    model.learn_many(sparse.csr_array([[1.0], [1.0], [50.0]]))
    assert model.matrix.tolist() == [[0.75]]


def test_outliers_found_no_group_and_fewer_distinct_sessions_give_fewer_groups():
    samples = sparse.csr_array([[1.0, 0]] * 60 + [[0, 1.0]] * 39 + [[30.0, 30.0]])
    centers, radii = first_groups(samples, k=20, outlier_quantile=0.95)
    assert centers.tolist() == [[1, 0], [0, 1]]
    assert radii == pytest.approx([0, 0])
