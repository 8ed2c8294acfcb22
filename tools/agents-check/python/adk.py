"""Google's ADK on a scripted model. The first argument names its role: `client`, `server` or `mcp`."""

import asyncio
import base64
import json
import logging
import os
import re
import socket
import sys
from typing import Callable

import httpx
import uvicorn
from a2a.client import ClientConfig, ClientFactory
from google.adk.a2a.converters.request_converter import convert_a2a_request_to_agent_run_request
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor, A2aAgentExecutorConfig
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App, ResumabilityConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, request_input
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.genai.types import Content, FunctionResponse, Part

COLOR = {"type": "object", "properties": {"color": {"type": "string"}}, "required": ["color"]}


class Model(BaseLlm):
    """`reply` gives the part that answers the conversation's last one."""

    model: str = "scripted"
    reply: Callable[[Part], Part]

    async def generate_content_async(self, llm_request, stream=False):
        part = self.reply(llm_request.contents[-1].parts[-1])
        for word in re.split("(?= )", part.text) if stream and part.text else []:
            yield LlmResponse(content=Content(role="model", parts=[Part(text=word)]), partial=True)
        yield LlmResponse(content=Content(role="model", parts=[part]))


def call(name, **args):
    return Part.from_function_call(name=name, args=args)


def follow(part):
    """Calls the tool that the user names, and then the one that a result names. Repeats a file in base64."""
    if part.inline_data:
        return Part(text=f"Read: {base64.b64encode(part.inline_data.data).decode()}")
    if not part.function_response:
        return call(part.text)
    result = part.function_response.response
    if "color" in result:
        return Part(text=f"question is done in {result['color']}")
    text = result["content"][0]["text"] if "content" in result else result.get("result", "refused")
    if found := re.search(r"Call (task_\w+) with (\{.*?\}+)", text.replace("\\", "")):
        return call(found[1], **json.loads(found[2].replace("<answer>", '{"color":"green"}')))
    return Part(text=text)


async def start_session(agent):
    """Gives a function that runs one turn, and returns its events."""
    app = App(name="check", root_agent=agent, resumability_config=ResumabilityConfig(is_resumable=True))
    runner = InMemoryRunner(app=app)
    session = await runner.session_service.create_session(app_name=app.name, user_id="user")

    async def run(*parts):
        message = Content(role="user", parts=parts)
        return [event async for event in runner.run_async(user_id="user", session_id=session.id, new_message=message)]

    return run


async def client(url, headers):
    """Talks as client.py does. A root agent hands every turn to the remote one."""
    http = httpx.AsyncClient(headers=json.loads(headers), timeout=60)
    remote = RemoteA2aAgent(
        "tercet",
        f"{url}/.well-known/agent-card.json",
        a2a_client_factory=ClientFactory(ClientConfig(httpx_client=http)),
        rerun_on_resume=True,
    )
    model = Model(reply=lambda _: call("transfer_to_agent", agent_name=remote.name))
    run = await start_session(LlmAgent(name="root", model=model, sub_agents=[remote]))
    # ADK shows a task that waits for someone as a function call, and its response names that task.
    waiting = []
    for line in sys.stdin:
        said = json.loads(line)
        answers = [FunctionResponse(id=each.id, name=each.name, response={"result": said["text"]}) for each in waiting]
        parts = [Part(function_response=answer) for answer in answers] or [Part(text=said["text"])]
        if file := said.get("file"):
            parts.append(Part.from_bytes(data=base64.b64decode(file["data"]), mime_type=file["mimeType"]))

        events = [event for event in await run(*parts) if event.author == remote.name and event.content]
        got = [part for event in events for part in event.content.parts if not part.thought]
        waiting = [part.function_call for part in got if part.function_call]
        texts = [part.text for part in got if part.text] + [text for each in waiting for text in each.args.values()]
        # Data parts come as blobs too, but without a name.
        files = [part.inline_data for part in got if part.inline_data and part.inline_data.display_name]
        print(json.dumps({"text": "".join(texts), "files": [base64.b64encode(file.data).decode() for file in files]}))


async def server():
    """Prints its address. Its model streams, which `to_a2a` alone does not turn on."""

    def approval():
        """For the check."""
        return "approval is done"

    def stream():
        """For the check."""
        return "stream is done"

    def reply(part):
        if part.text == "question":
            return call(request_input.name, message="Which color?", response_schema=COLOR)
        if part.text == "report":
            return Part.from_bytes(data=b"report", mime_type="text/csv")
        return follow(part)

    def streamed(*request):
        run = convert_a2a_request_to_agent_run_request(*request)
        run.run_config.streaming_mode = StreamingMode.SSE
        return run

    def executor(runner):
        return A2aAgentExecutor(runner=runner, config=A2aAgentExecutorConfig(request_converter=streamed))

    tools = [request_input, stream, FunctionTool(approval, require_confirmation=True)]
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    agent = LlmAgent(name="ask", model=Model(reply=reply), tools=tools)
    app = to_a2a(agent, host=host, port=port, agent_executor_factory=executor)
    print(json.dumps(f"http://{host}:{port}"))
    await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


async def mcp(url, headers, prompt):
    """Prints the agent's last words."""
    toolset = McpToolset(connection_params=StreamableHTTPConnectionParams(url=url, headers=json.loads(headers)))
    run = await start_session(LlmAgent(name="agent", model=Model(reply=follow), tools=[toolset]))
    events = await run(Part(text=prompt))
    await toolset.close()
    print(json.dumps([event for event in events if event.content][-1].content.parts[0].text))


# Otherwise McpToolset looks for Google credentials, which includes asking a cloud's metadata server.
os.environ["GOOGLE_API_USE_CLIENT_CERTIFICATE"] = "false"
logging.disable(logging.WARNING)
role, *arguments = sys.argv[1:]
asyncio.run({"client": client, "server": server, "mcp": mcp}[role](*arguments))
