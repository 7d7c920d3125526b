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


def main(model, prompt, threads, rows, new_tokens):
    # Unless it is told, an unbound vLLM takes one thread.
    os.environ.update(SETTINGS | {"OMP_NUM_THREADS": str(threads)} | dict(os.environ))
    import torch
    from vllm import LLM, SamplingParams

    dtype = "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"  # the faster one

    llm = LLM(
        model,
        dtype=dtype,
        enforce_eager=True,
        enable_prefix_caching=True,
        block_size=32,
        max_model_len=2048,
        max_num_seqs=256,
        seed=11,
    )

    def sample(tokens, rows, count):
        settings = SamplingParams(
            n=rows, temperature=0.9, top_p=0.95, max_tokens=count, ignore_eos=True
        )
        llm.generate([{"prompt_token_ids": tokens}], settings, use_tqdm=False)

    sample([100, 101], 2, 2)
    started = time.perf_counter()
    sample(prompt, rows, new_tokens)
    print(json.dumps({"seconds": time.perf_counter() - started, "dtype": dtype}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
