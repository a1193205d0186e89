"""A decoder with a memory fault. It has a module of its own because a worker process loads it without Django."""

import ctypes

from lunglens.web.films import read_film


def crash_on_poison(film, name, *rest):
    if name == "poison.dcm":
        ctypes.string_at(0)
    return read_film(film, name, *rest)
