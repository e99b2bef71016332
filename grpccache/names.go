package grpccache

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// expand returns the methods that a name stands for, with their descriptors. That
// is nil for a service that is not in the registry, such as a hand-written one.
func expand(name string) (map[string]protoreflect.MethodDescriptor, error) {
	rest, rooted := strings.CutPrefix(name, "/")
	serviceName, methodName, _ := strings.Cut(rest, "/")
	if !rooted || !isName(serviceName) || methodName != "*" && !isName(methodName) {
		return nil, errors.New(`the name is malformed: write "/package.Service/Method" or "/package.Service/*"`)
	}
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(serviceName))
	service, known := found.(protoreflect.ServiceDescriptor)
	if !known {
		if meant := similarService(serviceName); meant != "" {
			return nil, fmt.Errorf(`there is no such service: write "/%s/%s"`, meant, methodName)
		}
		if methodName == "*" {
			return nil, errors.New("the service is not in the protobuf registry: import its generated package, or list its methods by name")
		}
		return map[string]protoreflect.MethodDescriptor{name: nil}, nil
	}
	if methodName == "*" {
		return withoutSideEffects(service)
	}
	switch desc := service.Methods().ByName(protoreflect.Name(methodName)); {
	case desc == nil:
		return nil, fmt.Errorf("the service has no such method: use one of %v", methodNames(service))
	case streams(desc):
		return nil, errors.New("the method streams, and only unary calls are cached: remove it")
	default:
		return map[string]protoreflect.MethodDescriptor{name: desc}, nil
	}
}

func isName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || c > '~' || c == '/' || c == '*' })
}

func streams(desc protoreflect.MethodDescriptor) bool {
	return desc.IsStreamingClient() || desc.IsStreamingServer()
}

func methodNames(service protoreflect.ServiceDescriptor) (names []protoreflect.Name) {
	for i := range service.Methods().Len() {
		names = append(names, service.Methods().Get(i).Name())
	}
	return names
}

// withoutSideEffects leaves IDEMPOTENT methods out, since those include deletes.
func withoutSideEffects(service protoreflect.ServiceDescriptor) (map[string]protoreflect.MethodDescriptor, error) {
	found := map[string]protoreflect.MethodDescriptor{}
	for _, name := range methodNames(service) {
		desc := service.Methods().ByName(name)
		options, _ := desc.Options().(*descriptorpb.MethodOptions)
		if options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS && !streams(desc) {
			found[fmt.Sprintf("/%s/%s", service.FullName(), name)] = desc
		}
	}
	if len(found) == 0 {
		return nil, errors.New(`the wildcard matches nothing: mark unary reads "option idempotency_level = NO_SIDE_EFFECTS;", or list them by name`)
	}
	return found, nil
}

// similarService returns a registered service whose name differs only in letter
// case or in a missing package.
func similarService(name string) (meant protoreflect.FullName) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			if s := file.Services().Get(i); strings.EqualFold(string(s.FullName()), name) || string(s.Name()) == name {
				meant = s.FullName()
			}
		}
		return meant == ""
	})
	return meant
}
