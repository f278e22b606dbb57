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
        fftpack.fft(x), fftpack.ifft(a, 4, 0), fftpack.dct(x, norm="ortho"), fftpack.idct(x)
        fft.dct(x), fft.idct(x, norm="ortho"), fft.dct(a, 3, 4, 0), fft.idct(x, 3, norm="forward")
    """, takes_selections=True, is_finite=True),
    "transforms of reals": Table(REALS, """
        np.fft.rfft(x), np.fft.ihfft(x, 10), np.fft.rfft2(a), np.fft.rfftn(a, axes=(1, 0))
        fft.rfft(a, axis=0), fft.ihfft(x), fft.rfft2(a), fft.rfftn(a), fft.ihfft2(a), fft.ihfftn(a)
        np.fft.fftfreq(len(x) + 1, s), np.fft.rfftfreq(len(x), 0.5), fft.fftfreq(len(x))
        fft.rfftfreq(6, s), fft.rfft(x, fft.next_fast_len(2 * len(x), True))
    """, takes_selections=True, is_finite=True),
    "linear filters": Table(NUMBERS, """
        signal.lfilter([1, 0.5], [2, -0.3, 0.1], x), signal.lfilter(V, 1, a, 0)
        signal.lfilter(2.0, 3, x), signal.lfilter([1, 2], 3, x, zi=V[:1])
        signal.lfilter(V, [2.0], x, zi=q[0, :2])
        signal.lfilter(q[0], [1, s / 99], np.append(x, u), zi=q[1, :2])
        signal.lfilter(V, V[::-1], np.vstack([a, q]), axis=0, zi=q[:2, :1])
        signal.sosfilt(signal.butter(3, 0.3, output="sos"), x)
        signal.sosfilt(signal.butter(4, 0.3, output="sos"), a, 0, np.stack([q[:2], q[1:]]))
    """, takes_selections=True, fewest=1),
    "filters in both directions": Table(NUMBERS, """
        signal.filtfilt(*signal.butter(1, 0.3), np.tile(x, 2))
        signal.filtfilt(V, 1, a, 0, "constant", 3)
        signal.filtfilt([1, s], [1, u / 99], x, padtype="even", padlen=2)
        signal.filtfilt(V, [2, 1], x, padtype=None), signal.lfilter_zi(q[0], [99, s])
        signal.sosfiltfilt(signal.butter(3, 0.3, output="sos"), x, padlen=2)
        signal.sosfiltfilt(np.array([[1, 2, s, 1, 0.1, u / 99]]), np.tile(x, 2))
    """, takes_selections=True, is_finite=True),
    "peaks": Table(REALS, """
        signal.find_peaks(x)[0], signal.find_peaks(x, height=(s, 1 + y))[0]
        p, found = signal.find_peaks(x, -1, 0, 2.5, 0.1, 0.5, 5, 0.7, 1); [p, *found.values()]
        signal.find_peaks(k, distance=1 + i)[0], signal.find_peaks(x, prominence=(None, 2))[0]
        signal.peak_widths(x, signal.find_peaks(x)[0], 1), signal.peak_prominences(x, k[:2], 3)
        signal.argrelmax(x), signal.argrelmin(x, order=2)
        ndimage.label(x > 0), ndimage.label(x, [0, 1, 0])
    """, takes_selections=True),
    "power spectra": Table(NUMBERS, """
        signal.welch(x)
        signal.welch(x, 9 + s.real, "hamming", 4, 1, 6, "linear", False, "spectrum")
        signal.welch(a, nperseg=3, axis=0, average="median", detrend=False)[1]
        signal.welch(x, window=V), signal.welch(x, nperseg=min(4, len(x)))
        signal.welch(x, nperseg=1 + len(x) // 3)
        signal.periodogram(x, window="blackman"), signal.csd(x, y[:5], nperseg=4)
        signal.coherence(x + 0.1, y, nperseg=4, detrend=False)
        signal.hilbert(x.real), signal.resample(x, 9)
    """, takes_selections=True, is_finite=True, fewest=1),
    "convolutions by transforms": Table(NUMBERS, """
        signal.fftconvolve(x, y), signal.fftconvolve(a, q, "same"), signal.correlate(1.0 * x, y)
        signal.convolve(x, V, "valid", "fft"), signal.spectrogram(x, nperseg=4)
    """, is_finite=True),
    "convolutions of selections": Table(NUMBERS, """
        signal.fftconvolve(V, x, "same"), signal.fftconvolve(x, y[:3], "valid")
        signal.correlate(x, y[:4], "same"), signal.convolve(x, V), signal.correlate(V, x, "valid")
        signal.convolve(np.append(x, s), y[:1].sum() + V, "same", "fft")
    """, takes_selections=True, is_finite=True, fewest=1),
    "moving sums": Table(NUMBERS, """
        ndimage.uniform_filter1d(x, 4), ndimage.uniform_filter(1.0 * a, (3, 2), mode="wrap")
        ndimage.convolve1d(1.0 * x, W[:4], origin=1), ndimage.convolve1d(1.0 * x, V + 1j)
        ndimage.correlate1d(1.0 * a, q[0], 0, mode="mirror"), ndimage.gaussian_filter1d(1.0 * x, 2)
        signal.savgol_filter(x.real, 5, 2)
    """, takes_selections=True, is_finite=True),
    "weights along several axes": Table(NUMBERS, """
        ndimage.convolve(1.0 * a, q[:2], origin=(0, 1))
        ndimage.correlate(1.0 * a, [[1, 0], [0, 2]], mode="constant", cval=2)
        ndimage.correlate(1.0 * x, V + 1j, origin=-1), ndimage.convolve(1.0 * x, W[:4], origin=1)
    """, is_finite=True),
    "moving ranks": Table(REALS, """
        ndimage.maximum_filter1d(x, 5, origin=1, mode="constant", cval=s)
        ndimage.minimum_filter1d(a, 4, 0), ndimage.minimum_filter(a, size=2)
        ndimage.maximum_filter(a, (3, 1), mode="nearest"), ndimage.median_filter(x, 3)
        ndimage.rank_filter(x, -2, 4, mode="constant"), signal.medfilt(x, 5)
        ndimage.grey_opening(x, [4]), ndimage.grey_closing(a, (2, 3), mode="nearest")
    """, takes_selections=True, is_finite=True),
}  # fmt: skip
