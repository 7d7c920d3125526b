"""Loading a transformers model from lm-eval's arguments, so that we accept what `hf` does."""

import inspect
import logging
from typing import TYPE_CHECKING, Any

import torch
from lm_eval.models.huggingface import HFLM

from lsc_eval.backends.architecture import weightless
from lsc_eval.backends.local.quantizing import check_quantize
from lsc_eval.backends.placement import device_with_room
from lsc_eval.core.errors import InputError, unknown
from lsc_eval.core.secrets import refuse_secrets
from lsc_eval.core.values import digest
from lsc_eval.harness.compat import PatchedHFLM
from lsc_eval.store.database import Store
from lsc_eval.store.identity import weights_identity

if TYPE_CHECKING:
    from lsc_eval.backends.local.model import LocalModel

log = logging.getLogger(__name__)

ENGINE_ARGS = ("max_rows", "cache_gb", "quantize")
HF_ARGS = (
    *(
        name
        for name in inspect.signature(HFLM.__init__).parameters
        if name not in ("self", "kwargs")
    ),
    *("attn_implementation", "cache_dir", "device_map", "local_files_only", "low_cpu_mem_usage"),
    *("use_safetensors", "variant"),
)
BITSANDBYTES = ("load_in_4bit", "load_in_8bit", "bnb_4bit_", "llm_int8_")


class LoadedHF(PatchedHFLM):
    """lm-eval's transformers back end with our defaults: any device there is, and float32 on
    a CPU, where samples are then the same at every batch size."""

    def __init__(self, **arguments: Any) -> None:
        refuse_secrets(arguments)
        for name in arguments.keys() - {*HF_ARGS, *ENGINE_ARGS}:
            if not name.startswith(BITSANDBYTES):
                raise unknown("model argument", name, (*HF_ARGS, *ENGINE_ARGS))
        if "pretrained" not in arguments:
            raise InputError("Name a model: pretrained=NAME, or base_url=URL,model=NAME.")
        self.engine_args = {name: arguments.pop(name) for name in ENGINE_ARGS if name in arguments}
        quantising = {k: arguments.pop(k) for k in [*arguments] if k.startswith(BITSANDBYTES)}
        arguments.pop("enable_thinking", None)  # it reaches the tasks as metadata
        if not torch.cuda.is_available() and str(arguments.get("device", "cuda")).startswith(
            "cuda"
        ):
            arguments["device"] = "mps" if torch.backends.mps.is_available() else "cpu"
        if (quantize := self.engine_args.get("quantize")) is not None:
            check_quantize(quantize, str(arguments.get("device", "cuda")))
            if arguments.get("dtype", "float32") == "float32":
                arguments["dtype"] = "auto"  # the engine widens what it does not quantise
        elif arguments.get("device") == "cpu":
            arguments.setdefault("dtype", "float32")
        elif torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False):
            arguments.setdefault("dtype", "bfloat16")
        if quantising.get("load_in_4bit"):  # bitsandbytes would compute in float32
            dtype = arguments.get("dtype", "auto")
            quantising.setdefault("bnb_4bit_compute_dtype", "float16" if dtype == "auto" else dtype)
        self.subfolder = arguments.get("subfolder", "")
        self.variant = [arguments.get(name) for name in ("gguf_file", "variant", "autogptq")]
        name = arguments["pretrained"]
        log.info("Loading %s.", name if isinstance(name, str) else "the model")
        try:
            try:
                super().__init__(quantising, **arguments)
            except RuntimeError as error:
                if "mismatched_sizes" not in str(error):
                    raise
                from lsc_eval.backends.summary.sources import WholeModel

                # The LSC authors' checkpoints can state a vocabulary that their weights lack.
                place = {k: arguments[k] for k in ("revision", "cache_dir") if k in arguments}
                rows = len(WholeModel(name, **place).embedding)
                super().__init__(quantising, vocab_size=rows, **arguments)
        except OSError as error:
            raise InputError(f"Cannot load {name}: {error}") from error


def where_it_fits(arguments: dict[str, Any]) -> dict[str, Any]:
    """Adds a device for a second model, unless the arguments place it or quantise it."""
    placing = ("device", "parallelize", "quantize", *BITSANDBYTES)
    if not torch.cuda.is_available() or any(name.startswith(placing) for name in arguments):
        return arguments
    name = str(arguments.get("pretrained"))
    located = {
        k: str(arguments[k]) for k in ("revision", "subfolder", "cache_dir") if k in arguments
    }
    count = model.num_parameters() if (model := weightless(name, **located)) else 0
    size = count * (4 if arguments.get("dtype") == "float32" else 2)
    return arguments | {
        "device": device_with_room(name, size + arguments.get("cache_gb", 0) * 2**30)
    }


def _total(weights: torch.Tensor) -> float:
    return float(
        (weights.cpu() if weights.is_mps else weights).double().sum()
    )  # mps has no float64


def as_local_model(lm: HFLM, store: Store) -> "LocalModel":
    from lsc_eval.backends.local.model import LocalModel  # a run on a server never needs it

    model, subfolder = lm.model, getattr(lm, "subfolder", "")
    base = lm.pretrained if isinstance(lm.pretrained, str) else model.name_or_path
    additions = [source for source in (lm.peft, lm.delta) if source]
    if isinstance(lm.pretrained, str):
        weights = [weights_identity(base, lm.revision, store, subfolder)]
    else:  # handed over in memory, and possibly changed since it was loaded
        weights = [digest([_total(p.detach()) for p in model.parameters()])]
    weights += [weights_identity(source, lm.revision, store) for source in additions]
    precision = str(model.dtype), str(getattr(model.config, "quantization_config", None))
    own = getattr(lm, "engine_args", {})
    variant = [*getattr(lm, "variant", ()), own.get("quantize")]
    return LocalModel(
        model,
        lm.tokenizer,
        name="+".join([base, *additions]),
        identity=digest(weights, precision, list(filter(None, variant))),
        max_length=lm.max_length,
        template_args=lm.chat_template_args,
        **own,
    )
