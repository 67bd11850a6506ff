"""The instructions that apply a form of rescaling. rescaling.j2 emits them."""

from dataclasses import dataclass

from nnbake.backends.portable.rescale_forms import Form

_CLAMP_INSTRUCTIONS = 4


@dataclass(frozen=True, eq=False)
class Rescaling:
    form: Form

    @property
    def has_assembly(self) -> bool:
        return self.form.kind != "plain"

    @property
    def saturation(self) -> tuple[str, int]:
        """This is the narrowest saturating instruction that lets low..high through, and its width."""
        low, high = self.form.rescale.low, self.form.rescale.high
        if low >= 0:
            return "usat", high.bit_length()
        return "ssat", max(-low - 1, high).bit_length() + 1

    @property
    def clamps(self) -> list[tuple[str, int]]:
        """Saturation leaves these limits to be applied, each under its condition."""
        instruction, bits = self.saturation
        least, most = (0, 2**bits - 1) if instruction == "usat" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        low, high = self.form.rescale.low, self.form.rescale.high
        return [clamp for clamp, needed in ((("lt", low), low > least), (("gt", high), high < most)) if needed]

    @property
    def instructions(self) -> int:
        """One output takes so many, and as many cycles, without loading the words or storing the result."""
        own = {"scaled": 2, "twice": 4 if self.form.signed else 3, "long": 5, "plain": 40}[self.form.kind]
        return own + _CLAMP_INSTRUCTIONS * len(self.clamps)
