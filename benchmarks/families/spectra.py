"""Fourier transforms, filters and peaks."""

PRELUDE = """
from scipy import fftpack

LOW_B, LOW_A = signal.butter(4, 0.2)
LOW_SOS = signal.butter(4, 0.2, output="sos")
TAPS = signal.firwin(9, 0.2)
"""

#: These work along the last axis, so the case is its own batched form.
_ALONG_THE_LAST_AXIS = """
    np.fft.rfft(x)
    np.fft.irfft(x)
    fft.fft(x)
    fft.dct(x)
    signal.lfilter(LOW_B, LOW_A, x)
    signal.sosfilt(LOW_SOS, x)
    signal.filtfilt(LOW_B, LOW_A, x)
    signal.sosfiltfilt(LOW_SOS, x)
    signal.welch(x, nperseg=min(256, x.shape[-1]))[1]
    signal.hilbert(x)
    ndimage.convolve1d(x, TAPS)
    ndimage.uniform_filter1d(x, 9)
    ndimage.maximum_filter1d(x, 9)
"""

CASES = {x.strip(): x.strip() for x in _ALONG_THE_LAST_AXIS.strip().splitlines()} | {
    "np.fft.fft2(a)": "np.fft.fft2(a)",
    "abs(np.fft.rfft(g[np.isfinite(g)])).max()": None,
    "signal.filtfilt(LOW_B, LOW_A, g[np.isfinite(g)], padlen=5).std()": None,
    "signal.fftconvolve(x, y)": "signal.fftconvolve(x, y, axes=-1)",
    "signal.find_peaks(x, height=1)[0].sum()": None,
    "signal.find_peaks(x, distance=5)[0].sum()": None,
    "signal.find_peaks(x, prominence=1, width=1)[0].sum()": None,
    "ndimage.convolve(a, np.ones((3, 3)))": "ndimage.convolve(a, np.ones((1, 3, 3)))",
    "ndimage.binary_closing(x > 0)": "ndimage.binary_closing(x > 0, np.ones((1, 3)))",
    "ndimage.label(x > 0)[0]": None,
    "ndimage.median_filter(x, 5)": "ndimage.median_filter(x, (1, 5))",
}
