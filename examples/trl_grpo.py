"""Train a model to browse with TRL's GRPOTrainer. The sizes here are only enough to see it run.

webgpt corpus build data/starter/pages --out corpus
python examples/trl_grpo.py HuggingFaceTB/SmolLM2-135M-Instruct corpus grpo-model
"""

import sys

import torch
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from webgpt.data import BrowserSettings, read_questions
from webgpt.data.starter_set import STARTER_QUESTIONS
from webgpt.training.trl_env import grpo_arguments

model, corpus, out = sys.argv[1:]
browsing = grpo_arguments(
    corpus,
    read_questions(STARTER_QUESTIONS),
    AutoTokenizer.from_pretrained(model),
    settings=BrowserSettings(window_lines=12, results=3, max_actions=8),
)
config = GRPOConfig(
    out,
    max_steps=1,
    num_generations=2,
    per_device_train_batch_size=2,
    max_completion_length=1024,  # the tools' replies count too
    max_tool_calling_iterations=9,  # the actions, and the answer
    logging_steps=1,
    use_cpu=not torch.cuda.is_available(),
    bf16=torch.cuda.is_available(),
    gradient_checkpointing=False,
)
trainer = GRPOTrainer(model, args=config, **browsing)
trainer.train()
trainer.save_model()
