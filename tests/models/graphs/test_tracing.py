from hpsearch.models.graphs.tracing import Array, Tracer


class Text(Tracer):
    def write(self, operation, *operands, **settings):
        return f"{operation}({operands[0]})"


def test_an_operation_is_shared_only_on_the_same_array():
    tracer = Text()
    kept = Array(tracer, "kept")
    assert tracer.apply("exp", kept) is tracer.apply("exp", kept)
    # Each of these inputs is freed at once, and the next takes its place in memory.
    results = [tracer.apply("exp", Array(tracer, name)).value for name in "abcdef"]
    assert results == [f"exp({name})" for name in "abcdef"]
