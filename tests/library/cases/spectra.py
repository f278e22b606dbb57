"""Fourier transforms, filters and peaks."""

from tests.library.cases.table import NUMBERS, REALS, Table

TABLES = {
    "transforms": Table(NUMBERS, """
        np.fft.fft(x), np.fft.ifft(a, 5, 0, "ortho"), np.fft.irfft(x)
        np.fft.hfft(x, 9, norm="forward")
        np.fft.fft2(a), np.fft.ifft2(a, (4, -1)), np.fft.fftn(t, axes=(0, 1)), np.fft.ifftn(a)
        np.fft.irfft2(a), np.fft.irfftn(a, (3, len(a)), (1, 0)), np.fft.fft(x, min(i, 9))
        np.fft.fftshift(a), np.fft.ifftshift(a, 0), fft.fftshift(x), fft.ifftshift(x)
        fft.fft(x, workers=2), fft.ifft(x), fft.irfft(x, len(y) + 1), fft.hfft(a, axis=0)
        fft.fft2(a), fft.ifft2(a), fft.fftn(a, 4), fft.ifftn(a, axes=0), fft.irfft2(a)
        fft.irfftn(a), fft.hfft2(a), fft.hfftn(a, norm="ortho")
        fft.dct(x), fft.idct(x, norm="ortho"), fft.dct(a, 3, 4, 0), fft.idct(x, 3, norm="forward")
    """, takes_selections=True, is_finite=True),
    "transforms of reals": Table(REALS, """
        np.fft.rfft(x), np.fft.ihfft(x, 10), np.fft.rfft2(a), np.fft.rfftn(a, axes=(1, 0))
        fft.rfft(a, axis=0), fft.ihfft(x), fft.rfft2(a), fft.rfftn(a), fft.ihfft2(a), fft.ihfftn(a)
        np.fft.fftfreq(len(x) + 1, s), np.fft.rfftfreq(len(x), 0.5), fft.fftfreq(len(x))
        fft.rfftfreq(6, s), fft.rfft(x, fft.next_fast_len(2 * len(x), True))
    """, takes_selections=True, is_finite=True),
}  # fmt: skip
