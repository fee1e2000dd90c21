"""Jobs that use the steptape module. The first argument names one."""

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


globals()[sys.argv[1]]()
print("done")
