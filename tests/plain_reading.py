"""What transformers' own forward pass makes of a response: the answer for other engines."""

import torch


@torch.no_grad()
def summary_embedding(model, tokens, vectors):
    """`tokens` are the prompt, the response and EOS."""
    inputs = torch.cat([model.get_input_embeddings()(torch.tensor(tokens)), torch.tensor(vectors)])
    states = model(inputs_embeds=inputs[None], output_hidden_states=True).hidden_states[-1][0]
    return torch.nn.functional.normalize(states[-len(vectors) :].mean(0), dim=0).numpy()


@torch.no_grad()
def logprobs(model, prompt, response, temperature):
    logits = model(torch.tensor([[*prompt, *response]])).logits[0, len(prompt) - 1 : -1]
    return (logits / temperature).log_softmax(-1)[range(len(response)), list(response)].tolist()


def certainty_of(logits):
    """DeepConf's confidence and self-certainty at each position, as their papers define them."""
    p = logits.double().softmax(-1)
    likeliest = p.sort(-1, descending=True).values[:, :20]
    return torch.stack([-likeliest.log().mean(-1), -(p.shape[-1] * p).log().mean(-1)], -1).numpy()


@torch.no_grad()
def certainty(model, prompt, response):
    logits = model(torch.tensor([[*prompt, *response]])).logits[0, len(prompt) - 1 : -1]
    return certainty_of(logits)
