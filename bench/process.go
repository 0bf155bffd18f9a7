//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	startTimeout = 30 * time.Second
	stopTimeout  = 10 * time.Second
	pollEvery    = 10 * time.Millisecond
)

// A process is a running child whose output goes to a file.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// startProcess starts cmd and waits until ready stops failing.
func startProcess(ctx context.Context, cmd *exec.Cmd, logPath string, ready func() error) (*process, error) {
	logFile, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome is kept in cmd.ProcessState.
		close(p.exited)
	}()
	if err := p.await(ctx, startTimeout, ready); err != nil {
		p.stop()
		return nil, p.explain(fmt.Errorf("start %s: %w", cmd.Path, err))
	}
	return p, nil
}

// await polls check until it succeeds, the process exits or the time is up.
func (p *process) await(ctx context.Context, timeout time.Duration, check func() error) error {
	deadline := time.After(timeout)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollEvery):
		case <-p.exited:
			return errors.New(p.cmd.ProcessState.String())
		case <-deadline:
			return fmt.Errorf("after %s: %w", timeout, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stop interrupts the process, and kills it if it lingers.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(os.Interrupt) // Fails only if it has already exited.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		log.Printf("warning: %s did not stop within %s and is killed", p.cmd.Path, stopTimeout)
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// explain adds the end of the process's log to err.
func (p *process) explain(err error) error {
	text, readErr := os.ReadFile(p.logPath)
	if readErr != nil || len(text) == 0 || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w\nits log ends:\n%s", err, text[max(0, len(text)-2000):])
}

// memory is a process's resident set, now and at its highest so far.
type memory struct{ nowMB, peakMB float64 }

func (p *process) memory() (memory, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return memory{}, err
	}
	status, err := proc.NewStatus()
	return memory{float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6}, err
}

// cpu returns the CPU time used so far. It reads the clock that
// clock_getcpuclockid(3) names, as /proc's 10 ms ticks would hide idle work.
func (p *process) cpu() (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &t)
	return time.Duration(t.Nano()), err
}
