"""The calls, by field. They were chosen by what they do, before any of them was compiled.

A call is one line, whose operands are the names of `OPERANDS` that it uses. Any other name is a
module. Where a result has text or objects, the call takes the numbers out.
"""

#: What a program does once, after it has imported the package.
SETTINGS = {"psychrolib": "psychrolib.SetUnitSystem(psychrolib.SI)"}

CALLS = {
    "trends": """
        pymannkendall.original_test(gappy)[1:]
        pymannkendall.sens_slope(gappy)
        pymannkendall.hamed_rao_modification_test(series)[1:]
        pymannkendall.pre_whitening_modification_test(series)[1:]
        pymannkendall.seasonal_test(series, period=12)[1:]
        pyhomogeneity.pettitt_test(series, sim=None).U
    """,
    "hydrology": """
        HydroErr.nse(gappy, observed)
        HydroErr.kge_2012(gappy, observed)
        HydroErr.spearman_r(series, observed)
        HydroErr.mb_r(series, observed)
        hydroeval.evaluator(hydroeval.kgenp, series, gappy)
        lmoments3.lmom_ratios(maxima, nmom=4)
        lmoments3.distr.gev.lmom_fit(maxima)["c"]
    """,
    "weather and solar power": """
        psychrolib.GetTWetBulbFromRelHum(35 * u, v, 1e5)
        pvlib.irradiance.erbs(900 * u, 80 * v, 172)["dni"]
        pvlib.iam.physical(90 * u)
        pvlib.pvsystem.singlediode(8 * u, 1e-9, 0.3, 400 * v + 50, 1.6)["p_mp"]
        pvlib.tracking.singleaxis(85 * u, 360 * v)["tracker_theta"]
        properscoring.crps_gaussian(u, v, w)
    """,
    "spectroscopy": """
        pybaselines.whittaker.asls(spectrum, lam=1e4)[0]
        pybaselines.polynomial.modpoly(spectrum, poly_order=3)[0]
        pybaselines.smooth.snip(spectrum, max_half_window=8)[0]
        peakutils.baseline(spectrum, 3)
        peakutils.indexes(spectrum, thres=0.4, min_dist=5).sum()
        spectral.spectral_angles(spectrum[None, None], reference[None])
    """,
    "robotics": """
        transforms3d.quaternions.mat2quat(rotation)
        transforms3d.euler.mat2euler(rotation)
        transforms3d.affines.decompose44(pose)
        modern_robotics.MatrixLog6(pose)
        modern_robotics.FKinSpace(pose, np.eye(6)[:, :4] + np.eye(6, 4, -3), state)
        pytransform3d.rotations.axis_angle_from_matrix(rotation)
        pytransform3d.transformations.exponential_coordinates_from_transform(pose)
    """,
    "control and estimation": """
        filterpy.kalman.update(state, cov, state2[:2], np.eye(2), inputs.T)
        filterpy.kalman.MerweScaledSigmaPoints(4, 0.1, 2, -1).sigma_points(state, cov)
        filterpy.common.van_loan_discretization(square, inputs, 0.1)
        filterpy.stats.mahalanobis(state, state2, cov)
        control.ctrb(square, inputs)
        control.lyap(square - 4 * np.eye(4), cov)
        control.dlqr(square, inputs, np.eye(4), np.eye(2))[:2]
    """,
    "neuroscience": """
        antropy.hjorth_params(wave)
        antropy.katz_fd(wave)
        antropy.spectral_entropy(wave, sf=100, method="welch", nperseg=64)
        antropy.svd_entropy(wave, order=3, normalize=True)
        antropy.perm_entropy(wave, order=3)
        antropy.higuchi_fd(wave, kmax=6)
        pyriemann.geometry.distance.distance_riemann(cov, cov2)
        pyriemann.geometry.mean.mean_riemann(covs)
    """,
    "finance": """
        empyrical.max_drawdown(returns)
        empyrical.sortino_ratio(returns)
        empyrical.alpha_beta(returns, market)
        empyrical.stability_of_timeseries(returns)
        empyrical.conditional_value_at_risk(returns)
        numpy_financial.irr(cash)
        numpy_financial.rate(10, -15 - 10 * u, 100, 0)
    """,
    "time series": """
        statsmodels.tsa.stattools.acf(series, nlags=8)
        statsmodels.tsa.stattools.pacf(series, nlags=4)
        statsmodels.regression.linear_model.burg(series, order=3)
        statsmodels.stats.stattools.jarque_bera(series)
        statsmodels.stats.weightstats.ttest_ind(series, observed, usevar="unequal")
        statsmodels.robust.scale.mad(series)
        statsmodels.tsa.filters.bk_filter.bkfilter(series, 4, 12, 6)
    """,
    "colour and images": """
        colour.XYZ_to_Lab(rgb)
        colour.delta_E(100 * rgb, 100 * rgb2, method="CIE 2000")
        colour.RGB_to_HSV(rgb)
        skimage.color.rgb2lab(rgb)
        skimage.filters.threshold_otsu(patch, nbins=16)
        skimage.measure.inertia_tensor_eigvals(patch)
        skimage.metrics.structural_similarity(patch, patch2, data_range=1.0)
    """,
    "astronomy": """
        astropy.stats.biweight_location(series)
        astropy.stats.biweight_midcorrelation(series, observed)
        astropy.stats.mad_std(gappy, ignore_nan=True)
        astropy.stats.circmean(series)
        astropy.stats.kuiper_two(wave, echo)
    """,
    "geodesy and geophysics": """
        pymap3d.ecef2geodetic(6e6 * u, 6e6 * v, 6e6 * w)
        pymap3d.geodetic2aer(lat, lon, 1000.0, lat2, lon2, 0.0)
        pymap3d.vincenty.vdist(lat, lon, lat2, lon2)
        utm.from_latlon(lat, lon)[:3]
        bruges.reflection.zoeppritz_rpp(2000, 1000, 2.2, 2000 + 1000 * u, 1200, 2 + v, 20)
    """,
    "chemistry": """
        fluids.friction.friction_factor(1e5 * u, 1e-3 * v)
        fluids.drag.v_terminal(1e-3 * u, 2600, 1000, 1e-3 * v)
        chemicals.rachford_rice.Rachford_Rice_solution([u / 2, 0.5, (1 - u) / 2], [9, 1 + v, 0.1])
        rmsd.kabsch_rmsd(points, points2, translate=True)
        rmsd.quaternion_rmsd(points, points2)
    """,
    "curves": """
        similaritymeasures.frechet_dist(curve, curve2)
        similaritymeasures.dtw(curve, curve2)[0]
        similaritymeasures.curve_length_measure(curve, curve2)
    """,
}
