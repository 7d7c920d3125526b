"""One measurement of vLLM, run by sampling.py with the Python of vLLM's own environment."""

import json
import os
import sys
import time

SETTINGS = {
    "VLLM_CPU_KVCACHE_SPACE": "4",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}


def main(prompts, threads, max_tokens, dtype, eager):
    # Unless it is told, an unbound vLLM takes one thread.
    os.environ.update(SETTINGS | {"OMP_NUM_THREADS": str(threads)} | dict(os.environ))
    from vllm import LLM, SamplingParams

    llm = LLM(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        dtype=dtype,
        enforce_eager=eager,
        enable_prefix_caching=True,
        block_size=32,
        max_model_len=2048,
        max_num_seqs=256,
        seed=11,
    )

    def sample(prompts, count):
        settings = SamplingParams(n=10, temperature=0.9, top_p=0.95, max_tokens=count)
        return llm.generate([{"prompt_token_ids": p} for p in prompts], settings, use_tqdm=False)

    sample([[100, 101]], 2)
    started = time.perf_counter()
    replies = [reply for request in sample(prompts, max_tokens) for reply in request.outputs]
    seconds = time.perf_counter() - started
    tokens = sum(len(reply.token_ids) - (reply.finish_reason == "stop") for reply in replies)
    print(json.dumps({"tokens": tokens, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
