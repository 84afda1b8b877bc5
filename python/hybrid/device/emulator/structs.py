"""The structs of scheduler.hpp and findings.hpp, for ctypes."""

import enum
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_longlong,
    c_size_t,
    c_ubyte,
    c_uint,
    c_void_p,
)

Use = enum.IntEnum("Use", "READ WRITE ATOMIC_SUM ATOMIC", start=0)
Fault = enum.IntEnum(
    "Fault", "NONE WRONG RACE NULL_POINTER HANGS BAD_LAUNCH NOT_EMULATED NO_MEMORY STOPPED", start=0
)
IN_GLOBAL_MEMORY, IN_DYNAMIC_SHARED = -1, -2


class Variable(Structure):
    _fields_ = (("offset", c_size_t), ("bytes", c_size_t), ("is_shared", c_bool))


class Library(Structure):
    _fields_ = (
        ("anchor", c_void_p),
        ("start", c_void_p),
        ("end", c_void_p),
        ("warp_size", c_int),
        ("variables", POINTER(Variable)),
        ("variable_count", c_int),
        ("gap_byte", c_int),
    )


class Entry(Structure):
    _fields_ = (
        ("call", c_void_p),
        ("parameter_bytes", POINTER(c_int)),
        ("parameter_count", c_int),
        ("library", POINTER(Library)),
    )


class Launch(Structure):
    _fields_ = (
        ("call", c_void_p),
        ("arguments", POINTER(c_char_p)),
        ("library", POINTER(Library)),
        ("name", c_char_p),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("dynamic_bytes", c_int),
        ("allowed_bytes", c_int),
    )


class Conditions(Structure):
    _fields_ = (
        ("is_reversed", c_bool),
        ("is_watched", c_bool),
        ("is_eager", c_bool),
        ("unset_byte", c_ubyte),
        ("most_steps", c_longlong),
    )


class Access(Structure):
    _fields_ = (("code", c_size_t), ("thread", c_int), ("use", c_int))


class Finding(Structure):
    _fields_ = (
        ("fault", c_int),
        ("text", c_char * 256),
        ("kernel", c_char * 128),
        ("address", c_size_t),
        ("shared_offset", c_longlong),
        ("allocated_at", c_size_t),
        ("access", Access),
        ("earlier", Access),
        ("is_across_blocks", c_bool),
        ("is_across_streams", c_bool),
    )


class Findings(Structure):
    _fields_ = (
        ("failure", Finding),
        ("doubtful_race", Finding),
        ("unset_read", Finding),
        ("steps", c_longlong),
        ("launches", c_longlong),
        ("has_allocated", c_bool),
        ("may_lack_a_wait", c_bool),
        ("is_watch_full", c_bool),
    )
