"""An agent on the official SDK, which prints its address."""

import base64
import json
import socket

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette

QUESTIONS = {"question": "Which color?", "approval": 'May the agent call "approval"?'}
RESULTS = {"green": "question is done in green", "yes": "approval is done", "stream": "stream is done"}


class Executor(AgentExecutor):
    async def execute(self, context, queue):
        if not context.current_task:
            await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        text, file = context.get_user_input(), context.message.parts[-1].raw
        if text in QUESTIONS:
            return await task.requires_input(task.new_agent_message([Part(text=QUESTIONS[text])]))
        await task.start_work()
        if text == "report":
            await task.add_artifact([Part(raw=b"report", media_type="text/csv")])
            return await task.complete()
        for at, letter in enumerate(f"Read: {base64.b64encode(file).decode()}" if file else RESULTS[text]):
            await task.add_artifact([Part(text=letter)], artifact_id="answer", append=at > 0)
        await task.complete()

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
card = AgentCard(
    name="agent",
    description="For the check.",
    version="1",
    capabilities=AgentCapabilities(streaming=True),
    supported_interfaces=[AgentInterface(url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")],
)
handler = DefaultRequestHandler(agent_executor=Executor(), task_store=InMemoryTaskStore(), agent_card=card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
print(json.dumps(url))
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
