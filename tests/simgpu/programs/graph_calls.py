"""A program that builds graphs through the driver and checks its results, good calls and bad."""

import ctypes
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

INVALID_VALUE, UPDATE_FAILURE = 1, 910
MEMSET, CHILD, CONDITIONAL = 2, 4, 13
TOPOLOGY_CHANGED, TYPE_CHANGED = 2, 3
IF, WHILE, SWITCH = 0, 1, 2

cuda = ctypes.CDLL("libcuda.so.1")


def made(function: Any, *arguments: Any) -> c_void_p:
    result = c_void_p()
    assert function(byref(result), *arguments) == 0
    return result


def listed(function: Any, subject: c_void_p) -> list[int | None]:
    nodes, count = (c_void_p * 8)(), c_size_t(8)
    assert function(subject, nodes, byref(count)) == 0
    return nodes[: count.value]


def words(*values: int | None) -> Any:
    """Parameters as 64-bit words, with room for the largest structure."""
    return (c_uint64 * 32)(*(value or 0 for value in values))


assert cuda.cuInit(0) == 0
context = made(cuda.cuCtxCreate_v2, 0, 0)
stream = made(cuda.cuStreamCreate, 0)
memory = made(cuda.cuMemAlloc_v2, c_size_t(8))


def writing(letter: str) -> Any:
    return words(memory.value, 0, ord(letter) | 1 << 32, 1, 1)


def add_write(graph: c_void_p, letter: str, *after: c_void_p) -> c_void_p:
    place = (graph, (c_void_p * len(after))(*after), c_size_t(len(after)))
    return made(cuda.cuGraphAddMemsetNode, *place, writing(letter), context)


def new_graph() -> c_void_p:
    return made(cuda.cuGraphCreate, 0)


def instantiate(graph: c_void_p) -> c_void_p:
    return made(cuda.cuGraphInstantiateWithFlags, graph, c_uint64(0))


def last_written(executable: c_void_p) -> str:
    text = ctypes.create_string_buffer(b"-")
    assert cuda.cuMemcpyHtoD_v2(memory, text, c_size_t(1)) == 0
    assert cuda.cuGraphLaunch(executable, stream) == 0
    assert cuda.cuMemcpyDtoH_v2(text, memory, c_size_t(1)) == 0
    return text.value.decode()


def check_edges() -> None:
    graph, one = new_graph(), c_size_t(1)
    a, b = add_write(graph, "a"), add_write(graph, "b")
    assert cuda.cuGraphAddDependencies(graph, byref(b), byref(a), one) == 0
    assert cuda.cuGraphAddDependencies(graph, byref(b), byref(a), one) == INVALID_VALUE
    assert listed(cuda.cuGraphGetRootNodes, graph) == [b.value]
    assert listed(cuda.cuGraphNodeGetDependentNodes, b) == [a.value]
    assert listed(cuda.cuGraphNodeGetDependencies, a) == [b.value]
    assert last_written(instantiate(graph)) == "a"
    assert cuda.cuGraphAddDependencies(graph, byref(a), byref(b), one) == 0
    cyclic = cuda.cuGraphInstantiateWithFlags(byref(c_void_p()), graph, c_uint64(0))
    assert cyclic == INVALID_VALUE
    assert cuda.cuGraphDestroyNode(a) == 0 and last_written(instantiate(graph)) == "b"
    assert cuda.cuGraphAddEmptyNode(byref(c_void_p()), new_graph(), byref(b), one) == INVALID_VALUE


def check_copies_and_updates() -> None:
    graph = new_graph()
    a = add_write(graph, "a")
    b = add_write(graph, "b", a)
    executable, clone = instantiate(graph), made(cuda.cuGraphClone, graph)
    twin = made(cuda.cuGraphNodeFindInClone, b, clone)
    assert cuda.cuGraphMemsetNodeSetParams(twin, writing("c")) == 0
    read = words()
    assert cuda.cuGraphMemsetNodeGetParams(twin, read) == 0 and read[:] == writing("c")[:]
    assert cuda.cuGraphKernelNodeGetParams_v2(twin, read) == INVALID_VALUE
    assert last_written(executable) == "b"
    assert cuda.cuGraphExecMemsetNodeSetParams(executable, b, writing("d"), context) == 0
    assert last_written(executable) == "d" and last_written(instantiate(graph)) == "b"
    foreign = cuda.cuGraphExecMemsetNodeSetParams(executable, twin, writing("e"), context)
    assert foreign == INVALID_VALUE

    outcome, enabled = words(), c_uint(7)
    assert cuda.cuGraphNodeSetEnabled(executable, b, 0) == 0
    assert cuda.cuGraphExecUpdate_v2(executable, clone, outcome) == 0
    assert cuda.cuGraphNodeGetEnabled(executable, b, byref(enabled)) == 0 and enabled.value == 0
    assert last_written(executable) == "a"
    assert cuda.cuGraphNodeSetEnabled(executable, b, 1) == 0 and last_written(executable) == "c"

    other = new_graph()
    first = add_write(other, "x")
    assert cuda.cuGraphExecUpdate_v2(executable, other, outcome) == UPDATE_FAILURE
    assert outcome[0] & 0xFF == TOPOLOGY_CHANGED
    empty = made(cuda.cuGraphAddEmptyNode, other, byref(first), c_size_t(1))
    assert cuda.cuGraphExecUpdate_v2(executable, other, outcome) == UPDATE_FAILURE
    assert (outcome[0] & 0xFF, outcome[1]) == (TYPE_CHANGED, empty.value)
    assert last_written(executable) == "c"


def check_children() -> None:
    for moves in (False, True):
        parent, child = new_graph(), new_graph()
        add_write(child, "a")
        node = made(
            cuda.cuGraphAddNode, parent, None, c_size_t(0), words(CHILD, 0, child.value, moves)
        )
        body = c_void_p()
        assert cuda.cuGraphChildGraphNodeGetGraph(node, byref(body)) == 0
        assert (body.value == child.value) == moves and cuda.cuGraphDestroy(body) == INVALID_VALUE
        executable, inner = instantiate(parent), c_void_p(listed(cuda.cuGraphGetNodes, body)[0])
        assert (
            cuda.cuGraphExecNodeSetParams(executable, inner, words(MEMSET, 0, *writing("b")[:5]))
            == 0
        )
        assert last_written(executable) == "b"
        assert (
            cuda.cuGraphExecChildGraphNodeSetParams(executable, node, new_graph()) == INVALID_VALUE
        )


def check_capture_into_a_graph() -> None:
    graph, ended = new_graph(), c_void_p()
    first = add_write(graph, "a")
    assert cuda.cuStreamBeginCaptureToGraph(stream, graph, byref(first), None, c_size_t(1), 0) == 0
    assert cuda.cuMemsetD8Async(memory, ord("b"), c_size_t(1), stream) == 0
    assert cuda.cuStreamEndCapture(stream, byref(ended)) == 0 and ended.value == graph.value
    assert len(listed(cuda.cuGraphNodeGetDependentNodes, first)) == 1
    assert last_written(instantiate(graph)) == "b"


def branch_taken(kind: int, letters: str, value: int) -> str:
    graph = new_graph()
    handle = made(cuda.cuGraphConditionalHandleCreate, graph, context, value, 1)
    parameters = words(CONDITIONAL, 0, handle.value, kind | len(letters) << 32, 0, context.value)
    made(cuda.cuGraphAddNode, graph, None, c_size_t(0), parameters)
    for body, letter in zip(
        (c_void_p * len(letters)).from_address(parameters[4]), letters, strict=True
    ):
        add_write(c_void_p(body), letter)
    return last_written(instantiate(graph))


def check_host_and_event_nodes() -> None:
    graph, calls, event = new_graph(), list[int](), made(cuda.cuEventCreate, 0)
    function = ctypes.CFUNCTYPE(None, c_void_p)(calls.append)
    made(
        cuda.cuGraphAddHostNode,
        graph,
        None,
        c_size_t(0),
        words(ctypes.cast(function, c_void_p).value, 42),
    )
    made(cuda.cuGraphAddEventRecordNode, graph, None, c_size_t(0), event)
    executable, elapsed = instantiate(graph), byref(ctypes.c_float())
    assert not calls and cuda.cuEventElapsedTime(elapsed, event, event) != 0
    assert last_written(executable) == "-" and cuda.cuCtxSynchronize() == 0
    assert calls == [42] and cuda.cuEventElapsedTime(elapsed, event, event) == 0


check_edges()
check_copies_and_updates()
check_children()
check_capture_into_a_graph()
check_host_and_event_nodes()
assert [branch_taken(IF, "te", value) for value in (0, 5)] == ["e", "t"]
assert [branch_taken(WHILE, "w", value) for value in (0, 1)] == ["-", "w"]
assert [branch_taken(SWITCH, "abc", value) for value in (0, 2, 3)] == ["a", "c", "-"]
print("checked")
