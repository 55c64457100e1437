"""Has the server write a recorded history again, by acting as its worker."""

from datetime import timedelta

from google.protobuf.json_format import Parse
from temporalio.api.command.v1 import Command
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice import v1 as requests
from temporalio.common import RawValue


async def enact(back_end, folder, name, last_call=None):
    """With `last_call`, it ends when the last activity is "queued" or has "begun"."""
    lines = (folder / f"{name}.jsonl").read_text("utf-8").splitlines()
    events = [Parse(line, HistoryEvent()) for line in lines]
    if last_call:
        while not events[-1].HasField("activity_task_scheduled_event_attributes"):
            events.pop()
    client = await back_end.store().client()
    stage = Stage(client, back_end.queue, f"{back_end.queue}/{name}")
    for event in events:
        kind = event.WhichOneof("attributes")
        if act := getattr(stage, kind.removesuffix("_event_attributes"), None):
            await act(getattr(event, kind), event.event_id)
    if last_call == "begun":
        await stage.begin(events[-1].event_id)
    return stage.handle


async def write_again(client, history):
    """A history of format 2 is its input and its signals. A worker adds the rest."""
    first, *later = history.events
    began = first.workflow_execution_started_event_attributes
    request = requests.StartWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_id=history.workflow_id,
        request_id=began.original_execution_run_id,
        workflow_type=began.workflow_type,
        task_queue=began.task_queue,
        input=began.input,
        memo=began.memo,
        search_attributes=began.search_attributes,
    )
    if began.first_workflow_task_backoff.seconds > 60:  # it only holds data
        request.workflow_start_delay.CopyFrom(began.first_workflow_task_backoff)
    await client.workflow_service.start_workflow_execution(request)
    handle = client.get_workflow_handle(history.workflow_id)
    for event in later:
        signal = event.workflow_execution_signaled_event_attributes
        for payload in signal.input.payloads:
            await handle.signal(signal.signal_name, RawValue(payload))


class Stage:
    """Each method is named after the event that it brings about."""

    def __init__(self, client, queue, workflow_id):
        self.service = client.workflow_service
        self.handle = client.get_workflow_handle(workflow_id)
        self.queue = {"name": queue}
        self.place = {"namespace": client.namespace, "identity": "first release"}
        self.activities, self.tokens = {}, {}

    async def command(self, **attributes):
        await self.handle.signal("for a workflow task")
        task = await self.service.poll_workflow_task_queue(
            requests.PollWorkflowTaskQueueRequest(task_queue=self.queue, **self.place)
        )
        [name] = attributes
        kind = f"COMMAND_TYPE_{name.removesuffix('_command_attributes').upper()}"
        await self.service.respond_workflow_task_completed(
            requests.RespondWorkflowTaskCompletedRequest(
                task_token=task.task_token,
                commands=[Command(command_type=kind, **attributes)],
                **self.place,
            )
        )

    async def begin(self, scheduled):
        while self.activities[scheduled] not in self.tokens:
            task = await self.service.poll_activity_task_queue(
                requests.PollActivityTaskQueueRequest(
                    task_queue=self.queue, **self.place
                )
            )
            self.tokens[task.activity_id] = task.task_token
        return self.tokens[self.activities[scheduled]]

    async def workflow_execution_started(self, recorded, _):
        await self.service.start_workflow_execution(
            requests.StartWorkflowExecutionRequest(
                workflow_id=self.handle.id,
                request_id=self.handle.id,
                workflow_type=recorded.workflow_type,
                task_queue=self.queue,
                input=recorded.input,
                memo=recorded.memo,
                **self.place,
            )
        )

    async def workflow_properties_modified(self, recorded, _):
        memo = {"upserted_memo": recorded.upserted_memo}
        await self.command(modify_workflow_properties_command_attributes=memo)

    async def activity_task_scheduled(self, recorded, event_id):
        self.activities[event_id] = recorded.activity_id
        await self.command(
            schedule_activity_task_command_attributes={
                "activity_id": recorded.activity_id,
                "activity_type": recorded.activity_type,
                "task_queue": self.queue,
                "input": recorded.input,
                "retry_policy": recorded.retry_policy,
                "start_to_close_timeout": recorded.start_to_close_timeout,
                "heartbeat_timeout": timedelta(seconds=2),
            }
        )

    async def activity_task_completed(self, recorded, _):
        token = await self.begin(recorded.scheduled_event_id)
        await self.service.respond_activity_task_completed(
            requests.RespondActivityTaskCompletedRequest(
                task_token=token, result=recorded.result, **self.place
            )
        )

    async def workflow_execution_completed(self, recorded, _):
        result = {"result": recorded.result}
        await self.command(complete_workflow_execution_command_attributes=result)

    async def workflow_execution_terminated(self, recorded, _):
        await self.handle.terminate(reason=recorded.reason)
