# For accelerate launch --config_file: FSDP2 on 7 GPUs. The eighth is the vLLM server's.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 7
gpu_ids: 0,1,2,3,4,5,6
mixed_precision: bf16
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: SHARDED_STATE_DICT
  fsdp_cpu_ram_efficient_loading: false # every rank runs the model once, as it loads it
  fsdp_activation_checkpointing: false # the recipe's gradient_checkpointing does this
