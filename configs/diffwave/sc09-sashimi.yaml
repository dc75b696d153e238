# Full size: unconditional spoken digits from Speech Commands, with SaShiMi. 23,470,971 parameters.
extends: sc09-wavenet.yaml
model: {backbone: sashimi}
optim:
  model:
    schedule: {use: multi_step, milestones: [500_000], gamma: 0.5}
train: {steps: 800_000}
