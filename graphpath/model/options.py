"""The settings of the two GraphPath models."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphpath.plugin import Options


class PaperOptions(Options):
    heads: PositiveInt = 3
    """Attention heads."""
    width: PositiveInt = 20
    """Units in each head."""
    dropout: float = Field(0.4, ge=0, lt=1)
    """Dropout rate of attention weights and of hidden units."""
    learning_rate: PositiveFloat = 0.05
    """Step size of SGD with momentum 0.9."""
    weight_decay: NonNegativeFloat = 0.05
    """L2 penalty on every parameter."""
    batch_size: PositiveInt = 162
    """Patients in a batch."""
    max_epochs: PositiveInt = 1000
    """The most epochs to train."""
    min_epochs: NonNegativeInt = 100
    """Epochs before early stopping may begin."""
    patience: PositiveInt = 25
    """Epochs without a better validation loss before stopping."""


class DefaultOptions(Options):
    width: PositiveInt = 8
    heads: PositiveInt = 1
    dropout: float = Field(0.0, ge=0, lt=1)
    residual: NonNegativeFloat = 4.0
    learning_rate: PositiveFloat = 0.1
    penalty: NonNegativeFloat = 1.0
    anchor: float = 10
    scale: float = 4
    load_weight: NonNegativeFloat = 0.35
    burden: bool = True
    batch_size: PositiveInt = 162
    epochs: PositiveInt = 30
    stop: bool = False
    graph: bool = True
