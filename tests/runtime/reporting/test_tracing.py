from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from depute.testing import ToolCall, turns

from support.roles import BUILT, task, team, write
from support.servers.receiver import receiver


def spans_in(posts):
    batches = [ExportTraceServiceRequest.FromString(body) for _, body in posts]
    return [
        span for batch in batches for each in batch.resource_spans for scope in each.scope_spans for span in scope.spans
    ]


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_a_drive_is_one_trace_of_agents_replies_and_tools_with_no_content(project, model):
    builder = turns([ToolCall("Read", file_path="missing"), write("part-1.txt", "PRIVATE")], BUILT)
    project.prepare(team(task(1), builder=builder))
    with receiver() as (url, posts):
        project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        usage = project.auto().json["usage"]

    spans = spans_in(posts)
    names = {span.span_id: span.name for span in spans}
    assert {(names.get(span.parent_span_id), span.name) for span in spans} == {
        (None, "invoke_workflow work"),
        *(("invoke_workflow work", f"invoke_agent {role}") for role in model.script),
        *((f"invoke_agent {role}", f"chat {role}") for role in model.script),
        ("invoke_agent builder", "execute_tool Read"),
        ("invoke_agent builder", "execute_tool Write"),
    }
    chats = [attributes(span) for span in spans if span.name.startswith("chat")]
    assert (len(chats), sum(each["gen_ai.usage.input_tokens"] for each in chats)) == (5, usage["input_tokens"])
    assert {each["gen_ai.provider.name"] for each in chats} == {"scripted"}
    assert [span.name for span in spans if "error.type" in attributes(span)] == ["execute_tool Read"]
    assert all(span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
    assert len({span.trace_id for span in spans}) == 1
    assert {path for path, _ in posts} == {"/v1/traces"} and not any(b"PRIVATE" in body for _, body in posts)


def test_a_collector_that_refuses_or_a_protocol_that_is_not_spoken_stops_nothing(project):
    project.prepare(team(task(1)))
    with receiver(400, 400, 400) as (url, posts):
        project.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        assert "no spans are sent" in project.depute("work", "Add the parts.", expect=3).stderr
        assert posts == []
        del project.env["OTEL_EXPORTER_OTLP_PROTOCOL"]
        assert "export" not in project.depute("approve", "WORK-01", expect=3).stderr
        assert posts
