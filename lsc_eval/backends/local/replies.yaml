# How each family of models marks the parts of a reply, as fields for transformers' parse_response.
# A model belongs to the first family with one of whose `signs` its chat template is written.
# A call's body is taken as text, because transformers' own readers round long numbers.

gpt-oss:
  signs: ['<|channel|>']
  fields:
    reasoning:
      open_pattern: '<\|channel\|>analysis.{0,200}?<\|message\|>'
      close: '<|end|>'
      repeats: true
      join: "\n"
    content:
      open_pattern: '<\|channel\|>(?!analysis).{0,200}?<\|message\|>|\A(?!\s*(?:<\||to=|\Z))'
      close: '<|end|>'
      content_args: {strip: false}
      repeats: true
      join: "\n"
    calls:  # of fields that open with the same text, the first in the alphabet wins
      open_pattern: '(?:<\|channel\|>\w+ *)?to=functions\.(?P<name>[\w.-]+).{0,80}?<\|message\|>'
      close: '<|end|>'
      repeats: true
      transform: {name: '{name}', body: '{content}'}

gemma:
  signs: ['<|channel>', '<|tool_call>']
  fields:
    reasoning:
      open: '<|channel>thought'
      close: '<channel|>'
      repeats: true
      join: "\n"
    content: &content
      content_args: {strip: false}
      repeats: true
      join: ''
    calls:
      open_pattern: '<\|tool_call>call:(?P<name>[\w.:-]*)'
      close: '<tool_call|>'
      repeats: true
      transform: {name: '{name}', body: '{content}', quote: '<|"|>'}

mistral:
  signs: ['[TOOL_CALLS]', '[THINK]', '[SYSTEM_PROMPT]']
  fields:
    reasoning:
      open_pattern: '\A\s*(?:\[THINK\]|<think>)'
      close_pattern: '(?:\[/THINK\]|</think>)(?:\s*\n| (?! ))?'
    content: *content
    calls:
      open_pattern: '\[TOOL_CALLS\] ?(?P<name>[\w.-]*)(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?'
      close_pattern: '(?=\[TOOL_CALLS\])'
      repeats: true
      transform: {name: '{name}', body: '{content}'}

# Qwen, SmolLM3 and Llama. Also any other model whose tokenizer ships no response template.
common:
  signs: ['<|im_start|>', '<|start_header_id|>']
  fields:
    reasoning:
      open_pattern: '\A\s*<(?:seed:)?think>'
      close_pattern: '</(?:seed:)?think>(?:\s*\n| (?! ))?'
    content: *content
    calls:  # they run to the end of the reply
      open_pattern: |
        (?x)
        # A tag that starts a line or a sentence outside a code block, with a call behind it.
        (?=<tool_call>\s*(?:[{\[]|<function=|\Z)) (?<=(?:\A|[\n.!?。]|think>)[ ]*) (?<!```\w*\s*)
        # Or a reply that starts with a call in bare JSON.
        | (?=(?:\[\s*)?\{\s*(?:"type":\s*"function",\s*)?"name":\s*"[^"]*",\s*"(?:parameters|arguments)")
          (?<=(?:\A|think>)\s*)
      repeats: true
      transform: {name: '', body: '{content}'}
