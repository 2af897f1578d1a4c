from hpsearch.models.graphs.tracing import Array, Graph


class Text(Graph):
    def write(self, operation, *operands, **settings):
        return f"{operation}({operands[0]})"


def test_an_operation_is_shared_only_on_the_same_array():
    graph = Text()
    kept = Array(graph, "kept")
    assert graph.apply("exp", kept) is graph.apply("exp", kept)
    # Each of these inputs is freed at once, and the next takes its place in memory.
    results = [graph.apply("exp", Array(graph, name)).value for name in "abcdef"]
    assert results == [f"exp({name})" for name in "abcdef"]
