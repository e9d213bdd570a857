-- Hands new GPU batch jobs to Roost: marks each, and puts its begin time a little ahead.
-- If Roost does not act by then, Slurm starts the job as usual.
--
-- Copy this file beside slurm.conf, and name your partitions at its end. If you have a
-- job_submit.lua already, save this one as roost.lua, and add to yours:
--
--   dofile("/etc/slurm/roost.lua")                      -- as its first line
--   roost_hold(job_desc, part_list, {"gpu", "debug"})   -- last, before it accepts a job

local FIRST_HOLD = 15 -- seconds; Roost looks at least every 5
local NO_VAL = 4294967294

-- Slurm does not show the deadline itself. cli_filter.lua turns it into a begin time before 2001.
local function has_deadline(job)
	return job.begin_time > 0 and job.begin_time < 1e9 or job.script:find("#SBATCH[^\n]*%-%-deadline")
end

function roost_hold(job, part_list, partitions)
	local asked = table.concat({job.tres_per_job or "", job.tres_per_node or "", job.tres_per_task or ""}, ",")
	if not asked:find("gpu") or not job.script or job.script == "" -- srun and salloc have no script
		or job.cron_job or job.reservation or job.het_job_offset ~= NO_VAL or has_deadline(job) then
		return
	end

	local chosen = job.partition
	for name, partition in pairs(part_list) do
		if not chosen and partition.flag_default == 1 then chosen = name end
	end
	for name in (chosen or "?"):gmatch("[^,]+") do
		if not ("," .. table.concat(partitions, ",") .. ","):find("," .. name .. ",", 1, true) then return end
	end

	local mark = "in=" .. table.concat(partitions, "+")
	if job.begin_time <= os.time() then -- a later one is its user's, and stays
		job.begin_time = os.time() + FIRST_HOLD
		mark = mark .. string.format(",until=%d", job.begin_time)
	end
	job.admin_comment = (job.admin_comment and job.admin_comment .. "," or "") .. "roost(" .. mark .. ")"
end

function slurm_job_submit(job_desc, part_list, submit_uid)
	roost_hold(job_desc, part_list, {"gpu"})
	return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
	return slurm.SUCCESS
end
