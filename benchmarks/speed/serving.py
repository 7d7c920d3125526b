"""`lsc-eval serve` under 64 clients, in front of an upstream that takes 0.3 s.

It should reach 90% of the throughput of a plain client that makes the same upstream requests,
delay no call for another's slow one, and keep its memory flat over 5,000 calls.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from statistics import median

import openai
import psutil

CLIENTS, SECONDS, SLOW_SECONDS = 64, 0.3, 5
numbers = itertools.count()


def upstream(listener):
    """Bare sockets, so that it takes little of the cores. A GET returns the last request."""
    last = b"{}"

    async def answer(reader, writer):
        nonlocal last
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                data = last
                if head.startswith(b"post"):
                    length = int(head.split(b"content-length:")[1].split()[0])
                    last = body = await reader.readexactly(length)
                    await asyncio.sleep(SLOW_SECONDS if b"slowly" in body else SECONDS)
                    data = completion(json.loads(body)["seed"])
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                    b"content-length: %d\r\n\r\n%s" % (len(data), data)
                )

    async def run():
        await (await asyncio.start_server(answer, sock=listener, backlog=4096)).serve_forever()

    asyncio.run(run())


def completion(seed):
    text = f"She has {seed % 97} boxes and gives some away. " * 8
    message = {"role": "assistant", "content": f"{text}The answer is {seed % 5 // 3}."}
    usage = {"prompt_tokens": 20, "completion_tokens": 90, "total_tokens": 110}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return json.dumps({"choices": choices, "usage": usage}).encode()


@contextmanager
def endpoint(url, samples, concurrency):
    line = [sys.executable, "-m", "lsc_eval", "serve", "--port", "0", "--answer-format", "number"]
    line += ["--model_args", f"base_url={url},model=m,concurrency={concurrency}"]
    line += ["--num-samples", str(samples)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(line, **pipes) as process:
        try:
            yield psutil.Process(process.pid), process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def client_of(url):
    return openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)


def messages(how=""):
    return [{"role": "user", "content": f"How many boxes are left on day {next(numbers)}? {how}"}]


def through(url, samples):
    client = client_of(url)

    async def call(how=""):
        body = {"messages": messages(how)}
        reply = await client.post("/chat/completions", cast_to=object, body=body)
        assert (reply["consensus"]["samples"], reply["consensus"]["failed"]) == (samples, 0)

    return call


async def plain(url, samples, concurrency):
    """It sends the body that the endpoint sent last, and does nothing with the replies."""
    client, places = client_of(url), asyncio.Semaphore(concurrency)
    template = await client.get("/last", cast_to=object)

    async def sample(body):
        async with places:
            await client.post("/chat/completions", cast_to=object, body=body)

    async def call():
        body = template | {"messages": messages()}
        await asyncio.gather(*(sample(body | {"seed": next(numbers)}) for _ in range(samples)))

    return call


async def load(call, count, clients=CLIENTS):
    """Calls a second, and each call's seconds."""
    left, seconds, start = iter(range(count)), [], time.perf_counter()

    async def client():
        for _ in left:
            began = time.perf_counter()
            await call()
            seconds.append(time.perf_counter() - began)

    await asyncio.gather(*(client() for _ in range(clients)))
    return count / (time.perf_counter() - start), seconds


async def throughput(url, samples, concurrency, calls, rounds):
    with endpoint(url, samples, concurrency) as (process, ours):
        await load(served := through(ours, samples), CLIENTS)
        await load(direct := await plain(url, samples, concurrency), CLIENTS)
        before = sum(process.cpu_times()[:2])
        rates = [[(await load(c, calls))[0] for c in (served, direct)] for _ in range(rounds)]
        cpu = (sum(process.cpu_times()[:2]) - before) / (calls * rounds)
    ratios = sorted(a / b for a, b in rates)
    print(
        f"N={samples}, concurrency={concurrency}: {median(a for a, _ in rates):.1f} calls/s, "
        f"plain {median(b for _, b in rates):.1f}; ratio {median(ratios):.2f} "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f}); {1000 * cpu:.1f} ms of CPU a call; "
        f"load {os.getloadavg()[0]:.1f}"
    )
    return median(ratios) >= 0.9


async def independence(call):
    """63 clients make one call after another, without and with a slow call beside them."""
    alone, beside = [], []
    for _ in range(3):
        alone += (await load(call, 3 * CLIENTS, CLIENTS - 1))[1]
        slow = asyncio.ensure_future(call("slowly"))
        beside += (await load(call, 3 * CLIENTS, CLIENTS - 1))[1]
        await slow
    for name, seconds in (("Alone", alone), (f"Beside a call of {SLOW_SECONDS} s", beside)):
        print(f"{name}: median {median(seconds):.2f} s, longest {max(seconds):.2f} s")
    return median(beside) < 1.25 * median(alone) and max(beside) < SLOW_SECONDS / 2


async def memory(call, process, calls):
    sizes = []
    for _ in range(10):
        await load(call, calls // 10)
        sizes.append(process.memory_info().rss / 2**20)
    print(f"MB after each {calls // 10} calls:", *(f"{size:.0f}" for size in sizes))
    return sizes[-1] < 1.02 * sizes[0]


async def main(url, given):
    met, samples = {}, given.samples
    for concurrency in (32, CLIENTS * samples):  # the default, and room for every sample
        calls = CLIENTS * (3 if concurrency == 32 else 10)
        met[f"throughput at concurrency={concurrency}"] = await throughput(
            url, samples, concurrency, calls, given.rounds
        )
    with endpoint(url, samples, CLIENTS * samples) as (process, ours):
        await load(call := through(ours, samples), CLIENTS)
        met["independence"] = await independence(call)
        met["memory"] = await memory(call, process, given.calls)
    return [name for name, reached in met.items() if not reached]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--samples", 5), ("--rounds", 3), ("--calls", 5000)):
        parser.add_argument(name, type=int, default=default)
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        multiprocessing.Process(target=upstream, args=(listener,), daemon=True).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        missed = asyncio.run(main(address, parser.parse_args()))
    sys.exit(f"Missed: {', '.join(missed)}." if missed else 0)
