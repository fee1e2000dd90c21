"""Jobs that use the steptape module. The arguments name them."""

import sys
import threading

import steptape


def plain():
    @steptape.range("load")
    def load(value, *, times):
        """Its documentation."""
        if times < 0:
            raise ValueError(times)
        return value * times

    shared = steptape.range("größe\udcff")
    for _ in range(4):
        with steptape.range("outer"):
            assert load(2, times=3) == 6
            try:
                with shared:
                    load(2, times=-1)
            except ValueError:
                pass
            else:
                raise AssertionError("the range swallowed an exception")
        thread = threading.Thread(target=load, args=[1], kwargs={"times": 1})
        thread.start()
        thread.join()
        steptape.step()
    assert (load.__name__, load.__doc__) == ("load", "Its documentation.")
    assert "torch" not in sys.modules


def compiled():
    import torch

    graphs = []

    def count_ops(graph, _inputs):
        graphs.append(sum(node.op.startswith("call") for node in graph.graph.nodes))
        return graph.forward

    @steptape.range("inside")
    def decorated(x):
        return x.sin()

    @torch.compile(backend=count_ops, fullgraph=True)
    def whole(x):
        with steptape.range("inside"):
            return decorated(x).cos()

    @steptape.range("around")
    @torch.compile(backend=count_ops)
    def broken(x):
        with steptape.range("inside"):
            x = x.sin()
            torch._dynamo.graph_break()
            return x.cos()

    # More of them than torch.compile allows compilations of one function.
    scope = {}
    for index in range(10):
        exec(f"def add{index}(x): return x + {index}", scope)
    layers = [
        torch.compile(steptape.range("inside")(scope[f"add{index}"]), backend=count_ops)
        for index in range(10)
    ]

    for _ in range(3):
        x = torch.ones(4)
        with steptape.range("forward"):
            assert torch.equal(whole(x), broken(x))
            assert sum(layer(x)[0].item() for layer in layers) == 55
        steptape.step()
    assert graphs == [2, 1, 1] + [1] * 10, graphs


def graphs_of(function, fullgraph):
    """The ops in each graph that three calls compile."""
    import torch

    graphs = []

    def count_ops(graph, _inputs):
        graphs.append(sum(node.op.startswith("call") for node in graph.graph.nodes))
        return graph.forward

    torch._dynamo.reset()
    fast = torch.compile(function, backend=count_ops, fullgraph=fullgraph)
    for _ in range(3):
        assert torch.equal(fast(torch.ones(4)), function(torch.ones(4)))
    return graphs


def made_while_tracing():
    import torch

    def broken(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    def scope(name):
        return steptape.range(name)

    def decorates(x):
        @steptape.range("inner")
        def inner(y):
            return y.sin()

        return inner(x)

    def enters_through_a_helper(x):
        with scope("inner"):
            return broken(x)

    def keeps_over_a_break(x):
        kept = steptape.range("inner")
        x = broken(x)
        with kept:
            x = x.sin()
        return kept(torch.cos)(x)

    relu = torch.nn.ReLU()
    for whole in (
        decorates,
        lambda x: steptape.range("inner")(torch.sin)(x),
        lambda x: steptape.range(x.shape[0])(relu)(x),
    ):
        assert graphs_of(whole, fullgraph=True) == [1]
    for parted in (lambda x: steptape.range("inner")(broken)(x), enters_through_a_helper):
        assert graphs_of(parted, fullgraph=False) == graphs_of(broken, fullgraph=False) == [1, 1]
    assert graphs_of(keeps_over_a_break, fullgraph=False)


def exported():
    global functional  # TorchScript has to find it through the decorator
    import torch
    from torch.nn import functional

    class Net(torch.nn.Module):
        @steptape.range("forward")
        def forward(self, x):
            with steptape.range("inner"):
                x = functional.relu(x)
            steptape.step()
            return x

    x = torch.tensor([-1.0, 2.0])
    program = torch.export.export(Net(), (x,))
    assert sum(node.op.startswith("call") for node in program.graph.nodes) == 1
    if hasattr(torch.jit, "script"):
        for model in (torch.jit.script(Net()), torch.jit.trace(Net(), x)):
            assert model(x).tolist() == [0, 2]


for name in sys.argv[1:]:
    globals()[name]()
print("done")
