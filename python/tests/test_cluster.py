"""A real cluster: two worker processes on the loopback address."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

import tweedie_eb as tw
import tweedie_eb.dask as twd


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # On a busy machine a killed worker can take longer to restart than the cluster would wait for it.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client


def rms(difference):
    return np.sqrt(np.mean(difference**2))


def on_cluster(y, sigma):
    model = twd.fit(y, sigma=sigma)
    assert model.summary()["rows"] == len(y)
    return twd.denoise(model, y, sigma=sigma)


@pytest.mark.parametrize("by_row", [False, True])
def test_sorted_rows_in_one_dimension(by_row, client, noisy, rng):
    truth, _, se = noisy(200_000)
    se = se if by_row else np.ones_like(se)
    y = rng.normal(truth, se)
    y, se = np.sort(y), se[np.argsort(y)]
    sigma = se if by_row else 1
    lazy, post = on_cluster(da.from_array(y, 11_000), sigma), tw.denoise(y, sigma=sigma)
    mean, sd = dask.compute(lazy.mean, lazy.sd)
    assert max(rms((mean - post.mean) / se), rms((sd - post.sd) / se)) < 0.005


def test_three_dimensions_are_as_accurate(client, noisy):
    truth, y, se = noisy(20_000, 3)
    truth, y, se = (array[np.argsort(y[:, 0])] for array in (truth, y, se))
    table = dd.from_array(np.hstack([y, se]), chunksize=3_000, columns=["a", "b", "c", "sa", "sb", "sc"])
    mean = on_cluster(table[["a", "b", "c"]], table[["sa", "sb", "sc"]]).mean.compute().to_numpy()
    assert rms(mean - truth) < 1.002 * rms(tw.denoise(y, sigma=se).mean - truth)


def test_the_fit_moves_summaries_and_not_rows(client):
    """A summary holds a histogram, and up to half a megabyte of neighbouring rows, to show dependence."""
    y = da.random.default_rng(0).normal(0, 2, 12_000_000, chunks=1_000_000)
    with get_task_stream(client) as stream:
        twd.fit(y, sigma=1)
    merges = [task["nbytes"] for task in stream.data if str(task["key"]).startswith("merge")]
    assert len(merges) > 1
    assert max(merges) < y.blocks[0].nbytes / 10
    assert len({task["worker"] for task in stream.data}) == 2


def test_the_job_outlives_killed_workers(client, noisy, tmp_path):
    _, y, _ = noisy(100_000)

    def read(block, stage, block_id):
        """The first worker to come to one block, partway through each stage, is killed."""
        marker = tmp_path / stage
        if block_id == (9,) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def source(stage):
        return da.from_array(y, 5_000).map_blocks(read, stage, meta=np.empty(0))

    model = twd.fit(source("fit"), sigma=1)
    client.wait_for_workers(2, timeout=120)
    mean = twd.denoise(model, source("denoise"), sigma=1).mean.compute()
    assert {marker.name for marker in tmp_path.iterdir()} == {"fit", "denoise"}
    assert model.summary()["rows"] == len(y)
    assert rms(mean - tw.denoise(y, sigma=1).mean) < 0.005
