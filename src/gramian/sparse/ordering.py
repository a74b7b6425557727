"""An elimination order with little fill, by approximate minimum degree (Amestoy, Davis and Duff).

Eliminating a variable joins its neighbours into a clique, which is kept as one *element* that lists them. A variable
lists its elements first, and then its remaining neighbours. Variables with equal lists are merged, and one stands for
all by its size. The next pivot has the lowest bound on its degree.
"""

import math

import numpy as np

from gramian.compute.jit import compiled

_DENSE_FACTOR = 10  # A variable with over so many times √n neighbours goes last, or it would make every step slow.
_ROWS = 13


def minimum_degree(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For a symmetric pattern without its diagonal. Room for the elements that goes unused is never touched."""
    count = len(indptr) - 1
    order, room = np.empty(count, np.uint32), 16 * (len(indices) + count)
    while not _eliminate(indptr, indices, np.empty(room, np.uint32), np.empty((_ROWS, count + 1), np.int64), order):
        room *= 8
    return order


@compiled
def _eliminate(indptr: np.ndarray, indices: np.ndarray, pool: np.ndarray, table: np.ndarray, order: np.ndarray) -> bool:
    """False if the pool of lists is too small."""
    count = len(order)
    start, split, stop = table[0], table[1], table[2]  # Of each list: its elements, and then its variables.
    size, degree, stamp = table[3], table[4], table[5]  # A size is negated while its variable is in the pivot's clique.
    heads, after, before = table[6], table[7], table[8]  # Variables by degree, in lists that end with `count`.
    buckets, follower, tail, keys = table[9], table[10], table[11], table[12]
    for i in range(count + 1):
        heads[i] = buckets[i] = follower[i] = count
        stamp[i], tail[i], size[i] = -1, i, 1
    last, free = count, 0
    for i in range(count):
        if indptr[i + 1] - indptr[i] > 16 + _DENSE_FACTOR * math.sqrt(count):
            last -= 1
            order[last], size[i] = i, 0
    for i in range(count):
        start[i] = split[i] = free
        for at in range(indptr[i], indptr[i + 1]):
            j = indices[at]
            if size[i] and size[j] and stamp[j] != i:
                pool[free], stamp[j] = j, i
                free += 1
        stop[i], degree[i] = free, free - start[i]
        if size[i]:
            after[i], before[i], before[heads[degree[i]]], heads[degree[i]] = heads[degree[i]], count, i, i

    done, lowest, now, mask = 0, 0, count, 1
    while 2 * mask < count:
        mask = 2 * mask + 1
    while done < last:
        if free + count > len(pool):
            return False
        while heads[lowest] == count:
            lowest += 1
        pivot = heads[lowest]
        heads[lowest], before[after[pivot]], size[pivot] = after[pivot], count, 0

        # The clique is the pivot's neighbours and those of its elements, which it absorbs.
        first, weight = free, 0
        for k in range(start[pivot], split[pivot] + 1):
            source = np.int64(pool[k]) if k < split[pivot] else pivot
            for at in range(split[source], stop[source]):
                i = pool[at]
                if size[i] > 0:
                    pool[free], weight, size[i] = i, weight + size[i], -size[i]
                    free += 1
                    before[after[i]] = before[i]
                    if before[i] == count:
                        heads[degree[i]] = after[i]
                    else:
                        after[before[i]] = after[i]
            stop[source], degree[source] = split[source], 0

        # Each element's stamp, less `now`, becomes its weight outside the clique.
        for k in range(first, free):
            i = pool[k]
            for at in range(start[i], split[i]):
                element = pool[at]
                if degree[element]:
                    stamp[element] = (stamp[element] if stamp[element] >= now else now + degree[element]) + size[i]

        # Prune each member's list, and sum its degree outside the clique. One with none is eliminated at once.
        for k in range(first, free):
            i, outside, key = pool[k], 0, 0
            kept = start[i]
            for at in range(start[i], split[i]):
                element = pool[at]
                if degree[element] and stamp[element] > now:
                    pool[kept], outside, key = element, outside + stamp[element] - now, key + element
                    kept += 1
                else:
                    stop[element], degree[element] = split[element], 0
            elements = kept
            for at in range(split[i], stop[i]):
                j = pool[at]
                if size[j] > 0:
                    pool[kept], outside, key = j, outside + size[j], key + j
                    kept += 1
            if outside == 0:
                weight, size[i] = weight + size[i], 0
                follower[tail[pivot]], tail[pivot] = i, tail[i]
            else:
                pool[kept], pool[elements] = pool[elements], pivot
                split[i], stop[i], degree[i], keys[i] = elements + 1, kept + 1, min(degree[i], outside), key
                after[i], buckets[key & mask] = buckets[key & mask], i
        now += count + 1

        # Merge the members whose lists are equal.
        for k in range(first, free):
            i = count
            if size[pool[k]]:
                i, buckets[keys[pool[k]] & mask] = buckets[keys[pool[k]] & mask], count
            while i != count:
                j, stamped = after[i], False
                while j != count and size[i]:
                    equal = size[j] != 0 and keys[j] == keys[i] and stop[j] - start[j] == stop[i] - start[i]
                    if equal and not stamped:
                        for at in range(start[i], stop[i]):
                            stamp[pool[at]] = now
                        stamped = True
                    at = start[j]
                    while equal and at < stop[j]:
                        equal, at = stamp[pool[at]] == now, at + 1
                    if equal:
                        size[i], size[j] = size[i] + size[j], 0
                        follower[tail[i]], tail[i] = j, tail[j]
                    j = after[j]
                i, now = after[i], now + 1

        i = pivot
        while i != count:
            order[done], done, i = i, done + 1, follower[i]
        end, free = free, first
        for k in range(first, end):
            i = pool[k]
            if size[i]:
                size[i] = -size[i]
                degree[i] = own = min(degree[i] + weight, last - done) - size[i]
                after[i], before[i], before[heads[own]], heads[own] = heads[own], count, i, i
                pool[free], free, lowest = i, free + 1, min(lowest, own)
        split[pivot], stop[pivot], degree[pivot] = first, free, weight
    return True
