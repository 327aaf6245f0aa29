from concurrent.futures import ThreadPoolExecutor

import pytest
import threadpoolctl

from lossopt.support.threads import in_parallel, single_threaded_blas


def test_overlapping_callers_leave_blas_as_it_was():
    import numpy  # noqa: F401

    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before = threadpoolctl.threadpool_info()
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert threadpoolctl.threadpool_info() == before


def test_results_keep_their_order_and_a_failure_reaches_the_caller():
    assert in_parallel(lambda x: sum(in_parallel(abs, [x, -x])), range(50)) == [*range(0, 100, 2)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda x: 1 / x, range(-5, 5))
