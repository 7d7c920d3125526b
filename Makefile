PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# Installing compiles nothing, so what is imported must be cached on first use.
unexport PYTHONDONTWRITEBYTECODE
SMOL := HuggingFaceTB/SmolLM2

.PHONY: demo test lint bench tokens mixture studies

demo: .venv/installed
	$(BIN)/lsc-eval demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/sampling.py --full

# The tokens that ship in the package (docs/training.md).
COLLECT := $(BIN)/lsc-eval collect --max-tokens 256 --subsample
TOKENS := lsc_eval/summary/tokens/SmolLM2
tokens: .venv/installed
	$(COLLECT) --model $(SMOL)-135M-Instruct --mix gsm8k=50,commonsense_qa=50 \
		--num-groups 40 --output runs/groups/first.jsonl
	$(BIN)/lsc-eval train --model $(SMOL)-135M-Instruct --groups runs/groups/first.jsonl \
		--output $(TOKENS)-135M-Instruct.safetensors

# Tokens from the paper's mixture, and the studies of them. For a GPU, or a CPU with native bfloat16.
HALF := --model_args dtype=bfloat16
LONG_FORM := $(HALF) --model $(SMOL)-1.7B-Instruct --mix mmlu_stepwise=25,mmlu_brief=25
mixture: .venv/installed
	$(COLLECT) $(HALF) --model $(SMOL)-360M-Instruct --mix gsm8k=10,math=20,commonsense_qa=20 \
		--num-groups 150 --output runs/groups/short.jsonl
	$(COLLECT) $(LONG_FORM) --num-groups 120 --output runs/groups/long.jsonl

mixture-tokens-%: mixture
	$(BIN)/lsc-eval train --model $(SMOL)-$*-Instruct $(HALF) --memory-gb 13 \
		--groups runs/groups/short.jsonl --groups runs/groups/long.jsonl \
		--output $(TOKENS)-$*-Instruct.safetensors

studies: mixture-tokens-135M mixture-tokens-360M .venv/installed-dev
	$(COLLECT) $(LONG_FORM) --num-groups 150 --output runs/groups/more_long.jsonl
	$(BIN)/python benchmarks/ablations.py
	$(BIN)/python benchmarks/summary_tokens.py
	$(BIN)/python benchmarks/stopping.py --embedded 100

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	touch $@ .venv/installed
