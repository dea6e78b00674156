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
