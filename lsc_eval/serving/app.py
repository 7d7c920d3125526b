"""The routes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lsc_eval.api.consensus import Consensus
from lsc_eval.core.exact_json import dumps
from lsc_eval.serving import replies
from lsc_eval.serving.admission import Admission
from lsc_eval.serving.answering import answer, warm_up
from lsc_eval.serving.bodies import Call, Json, chat_call, select_call
from lsc_eval.serving.policy import Policy
from lsc_eval.serving.problems import Problem
from lsc_eval.serving.recording import Recording

log = logging.getLogger(__name__)

KEEP_ALIVE_SECONDS = 2.0
CLIENT_GONE = 499


def create_app(consensus: Consensus, policy: Policy, recording: Recording | None = None) -> FastAPI:
    warm_up(consensus)
    app, admission, started = FastAPI(openapi_url=None), Admission(policy), int(time.time())

    async def serve(call: Call) -> Json:
        start = time.monotonic()
        served = await answer(consensus, call)
        reply = replies.completion(served, call, consensus.name, consensus.method)
        if recording:
            recording.add(call, served.choice, reply)
        counts = len(served.choice.responses), served.choice.failed, time.monotonic() - start
        log.info("%s: %d samples, %d failed, %.2f s.", reply["id"], *counts)
        return reply

    async def respond(request: Request, read: Callable[[object, Policy], Call]) -> Response:
        try:
            admission.check_caller(request)
            call = read(await admission.body(request), policy)
            task = admission.start(request, lambda: serve(call))
            # A stream starts late, so that an early error still has its status.
            await asyncio.wait([task], timeout=KEEP_ALIVE_SECONDS if call.stream else None)
            if task.cancelled():
                raise ClientDisconnect
            if call.stream and not (task.done() and task.exception()):
                headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
                return StreamingResponse(_events(task, call), 200, headers, "text/event-stream")
            return _json(task.result())
        except ClientDisconnect:
            return Response(status_code=CLIENT_GONE)
        except Exception as error:
            return _refused(error)

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        return await respond(request, chat_call)

    @app.post("/v1/select")
    async def select(request: Request) -> Response:
        return await respond(request, select_call)

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        admission.check_caller(request)
        model = {"id": consensus.name, "object": "model", "created": started}
        return _json({"object": "list", "data": [model | {"owned_by": "lsc_eval"}]})

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok", "calls": len(admission.running)})

    @app.exception_handler(Problem)
    async def refuse(request: Request, error: Problem) -> Response:
        return _refused(error)

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        routes = "POST /v1/chat/completions, POST /v1/select, GET /v1/models and GET /health"
        return _refused(Problem(error.status_code, f"{error.detail}. The routes are {routes}."))

    return app


async def _events(task: asyncio.Task[Json], call: Call) -> AsyncIterator[str]:
    while not task.done():
        yield ": sampling\n\n"
        await asyncio.wait([task], timeout=KEEP_ALIVE_SECONDS)
    if task.cancelled():
        return
    try:
        events = list(replies.chunks(task.result(), call.usage_chunk))
    except Exception as error:
        events = [_logged(error).body]
    yield "".join(f"data: {data}\n\n" for data in (*map(dumps, events), "[DONE]"))


def _logged(error: Exception) -> Problem:
    problem = Problem.of(error)
    log.info("A request ended with status %d (%s).", problem.status, problem.kind)
    return problem


def _refused(error: Exception) -> Response:
    problem = _logged(error)
    response = _json(problem.body, problem.status)
    if problem.status == 429:
        response.headers["retry-after"] = "1"
    return response


def _json(body: Json, status: int = 200) -> Response:
    """In ASCII, since a text may hold a lone surrogate."""
    return Response(dumps(body), status, media_type="application/json")
