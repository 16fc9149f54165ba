package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/base/paths"
)

// Ignored files that a tool can make again are not kept.
var (
	// toolFolders are a tool's wherever they are.
	toolFolders = wordSet(`node_modules bower_components jspm_packages .pnpm-store .npm .yarn .venv site-packages __pycache__ __pypackages__
		.tox .nox .eggs .mypy_cache .pytest_cache .ruff_cache .hypothesis .gradle .m2 .next .nuxt .svelte-kit .astro .angular .docusaurus
		.turbo .nx .vite .parcel-cache .sass-cache .nyc_output .cache .ccache .dart_tool .stack-work dist-newstyle elm-stuff
		.zig-cache zig-cache zig-out .build DerivedData Pods CMakeFiles`)
	// outputFolders are a tool's where an ignore rule names them. Deeper inside
	// an ignored folder, such as one of data, the names may mean anything.
	outputFolders = wordSet(`build _build dist target obj vendor deps coverage htmlcov _site cache`)
	// folderMarks are files by which a tool marks a folder as its own.
	folderMarks = []string{"CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "conda-meta"}
	// toolExtensions end the names of a tool's files and folders.
	toolExtensions = wordSet(`.o .pyc .pyo .class .egg-info .tsbuildinfo .eslintcache .coverage .DS_Store .swp .pid`)
)

func wordSet(words string) map[string]bool { return setOf(strings.Fields(words)) }

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func rebuildableFile(name string) bool { return toolExtensions[filepath.Ext(name)] }

// rebuildableFolder reports whether an ignored folder holds dependencies, a
// build or a cache. It is outermost if the folder around it is not ignored.
func rebuildableFolder(path string, outermost bool) bool {
	name := filepath.Base(path)
	if toolFolders[name] || rebuildableFile(name) || outermost && outputFolders[name] {
		return true
	}
	return slices.ContainsFunc(folderMarks, func(mark string) bool { return paths.Exists(filepath.Join(path, mark)) })
}
