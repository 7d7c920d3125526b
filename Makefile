PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
SMOL := HuggingFaceTB/SmolLM2

.PHONY: demo test lint bench groups tokens studies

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

# The groups and tokens that ship in the package (docs/training.md).
COLLECT := $(BIN)/lsc-eval collect --model_args dtype=bfloat16 --max-tokens 256 --subsample
groups: .venv/installed
	$(COLLECT) --model $(SMOL)-360M-Instruct --mix gsm8k=10,math=20,commonsense_qa=20 \
		--num-groups 150 --output runs/groups/short.jsonl
	$(COLLECT) --model $(SMOL)-1.7B-Instruct --mix mmlu_stepwise=25,mmlu_brief=25 \
		--num-groups 120 --output runs/groups/long.jsonl

tokens: tokens-135M tokens-360M
tokens-%: groups
	$(BIN)/lsc-eval train --model $(SMOL)-$*-Instruct --model_args dtype=bfloat16 --memory-gb 13 \
		--groups runs/groups/short.jsonl --groups runs/groups/long.jsonl \
		--output lsc_eval/summary/tokens/SmolLM2-$*-Instruct.safetensors

# The figures on summary tokens and stopping (docs/results.md).
studies: groups .venv/installed-dev
	$(COLLECT) --model $(SMOL)-1.7B-Instruct --mix mmlu_stepwise=25,mmlu_brief=25 \
		--num-groups 150 --output runs/groups/more_long.jsonl
	$(BIN)/python benchmarks/ablations.py
	$(BIN)/python benchmarks/summary_tokens.py
	$(BIN)/python benchmarks/stopping.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	touch $@ .venv/installed
