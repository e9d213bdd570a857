-- Tells job_submit.lua that a job has a --deadline, which Slurm does not show it, so that it never
-- holds one. The sign is a begin time long ago, which Slurm then drops.
--
-- Copy this file beside slurm.conf wherever users run sbatch, and set CliFilterPlugins=lua there.
-- If you have a cli_filter.lua already, add the test below to it.

function slurm_cli_pre_submit(options, het_offset)
	local function given(time) return (options[time] or ""):find("%d") end -- or it is "Unknown"
	if given("deadline") and not given("begin") then
		options["begin"] = "2000-01-01"
	end
	return slurm.SUCCESS
end

function slurm_cli_setup_defaults(options, early)
	return slurm.SUCCESS
end

function slurm_cli_post_submit(het_offset, job_id, step_id)
	return slurm.SUCCESS
end
